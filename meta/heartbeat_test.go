package meta

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestOnlyHeartbeatsWaitForTheBeat(t *testing.T) {
	const soon = heartbeatPeriod / 4
	for name, c := range map[string]struct {
		request         raft.AppendEntriesRequest
		untilBeat, want time.Duration
	}{
		"a heartbeat":              {untilBeat: soon, want: soon},
		"one that missed its beat": {untilBeat: heartbeatPeriod - soon},
		"the first entry":          {request: raft.AppendEntriesRequest{Entries: []*raft.Log{{Index: 1}}}, untilBeat: soon},
		"a commit index":           {request: raft.AppendEntriesRequest{PrevLogEntry: 7, LeaderCommitIndex: 7}, untilBeat: soon},
	} {
		if got := holdFor(&c.request, c.untilBeat); got != c.want {
			t.Errorf("%s is held for %v, want %v", name, got, c.want)
		}
	}
}
