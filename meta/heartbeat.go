package meta

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/beat"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
)

// heartbeatPeriod is the longest that the library waits between heartbeats, and that of the mesh's pings.
const heartbeatPeriod = electionTimeout / 5

// pacedTransport sends heartbeats when the nodes wake for their pings anyway. At the library's
// random times, each of them and each reply would wake an idle node by itself.
type pacedTransport struct{ *raftnet.Transport }

func (t pacedTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	time.Sleep(holdFor(request, beat.Until(heartbeatPeriod)))
	return t.Transport.AppendEntries(id, target, request, response)
}

// holdFor delays only heartbeats, and none that has just missed its beat: so they are
// never more than one and a half periods apart.
func holdFor(request *raft.AppendEntriesRequest, untilBeat time.Duration) time.Duration {
	if request.PrevLogEntry != 0 || len(request.Entries) > 0 || untilBeat > heartbeatPeriod/2 {
		return 0
	}
	return untilBeat
}
