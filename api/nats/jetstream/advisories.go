package jetstream

import (
	"time"

	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/proto"
)

// The advisories that only the door can give. Package herald gives the engine's.

// audit reports an API call. The message that a get returns is left out of it, as
// nats-server leaves the call out altogether.
func (s *Session) audit(subject string, request []byte, result response, answer []byte) {
	if _, isMessage := result.(*messageResponse); isMessage {
		return
	}
	advisory.Event{Kind: advisory.Audit}.Send(s.tenant, func() advisory.Fields {
		client := s.client.Describe()
		fields := advisory.Fields{"server": client.Server, "client": client, "subject": subject, "response": string(answer)}
		if len(request) > 0 {
			fields["request"] = string(request)
		}
		return fields
	})
}

func (s *scope) adviseBatchAbandoned(stream, id, reason string) {
	advisory.Event{Kind: advisory.BatchAbandoned, Stream: stream}.Send(s.tenant, func() advisory.Fields {
		return advisory.Fields{"batch": id, "reason": reason}
	})
}

// adviseOfTransfer reports the start or the end of a backup or a restore.
func (s *Session) adviseOfTransfer(kind advisory.Kind, stream string, fields advisory.Fields) {
	advisory.Event{Kind: kind, Stream: stream}.Send(s.tenant, func() advisory.Fields {
		fields["client"] = s.client.Describe()
		return fields
	})
}

// spanSince describes a transfer that ends now.
func spanSince(start time.Time) advisory.Fields {
	return advisory.Fields{"start": start.UTC(), "end": time.Now().UTC()}
}

// Election describes a group that has a new leader.
func Election(group *proto.GroupInfo) advisory.Fields {
	var replicas []peerInfo // the leader too, unlike in a stream's information
	for _, r := range group.Replicas {
		replicas = append(replicas, describePeer(r))
	}
	return advisory.Fields{"leader": group.Leader, "replicas": replicas}
}
