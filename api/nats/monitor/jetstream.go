package monitor

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// jetStream counts the replicas that one node holds.
type jetStream struct {
	ID              proto.NodeID `json:"server_id"`
	Now             time.Time    `json:"now"`
	Storage         uint64       `json:"storage"`
	Accounts        int          `json:"accounts"`
	API             apiStats     `json:"api"`
	Streams         int          `json:"streams"`
	StreamsLeader   int          `json:"streams_leader"`
	Consumers       int          `json:"consumers"`
	ConsumersLeader int          `json:"consumers_leader"`
	Messages        uint64       `json:"messages"`
	Bytes           uint64       `json:"bytes"`
	Meta            metaGroup    `json:"meta_cluster"`
}

type apiStats struct {
	Level  int    `json:"level"`
	Total  uint64 `json:"total"`
	Errors uint64 `json:"errors"`
}

type metaGroup struct {
	Name     string       `json:"name"`
	Leader   string       `json:"leader,omitempty"`
	LeaderID proto.NodeID `json:"peer,omitempty"`
	Others   []peer       `json:"replicas,omitempty"`
	Size     int          `json:"cluster_size"`
	Quorum   int          `json:"quorum_needed"`
}

type peer struct {
	Name    string       `json:"name"`
	ID      proto.NodeID `json:"peer"`
	Current bool         `json:"current"`
	Offline bool         `json:"offline,omitempty"`
}

// jsz has data even beside an error, because the nats command crashes without.
func (m *Monitor) jsz(ctx context.Context, q *query) *answer {
	self, info, door := m.config.Cluster.Self(), m.config.Info(), m.config.Door()
	out := &jetStream{
		ID: self.ID, Now: time.Now().UTC(), Accounts: 1, Meta: describeMeta(info.Cluster, m.config.Cluster.Cluster()),
		API: apiStats{Level: info.APILevel, Total: door.APIRequests, Errors: door.APIErrors},
	}
	switch {
	case q.LeaderOnly && out.Meta.Leader != self.Name:
		return nil
	case q.Account != "" && q.Account != proto.DefaultTenant:
		return &answer{Data: out, Error: &refusal{404, "the only account is " + proto.DefaultTenant}}
	}
	ctx, cancel := context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	replicas, err := m.config.Cluster.Census(ctx, self.Name)
	out.count(replicas)
	switch {
	case err != nil:
		return &answer{Data: out, Error: &refusal{503, err.Error()}}
	case q.Accounts || q.Streams || q.Consumers:
		return &answer{Data: out, Error: &refusal{400, "JSZ by account, stream or consumer is not supported by Flotilla"}}
	}
	return &answer{Data: out}
}

func (j *jetStream) count(replicas []proto.ReplicaReport) {
	j.Streams = len(replicas)
	for _, r := range replicas {
		j.Consumers += r.Consumers
		j.Messages += r.Messages
		j.Bytes += r.Bytes
		if r.Leading {
			j.StreamsLeader++
			j.ConsumersLeader += r.Consumers
		}
	}
	j.Storage = j.Bytes
}

// describeMeta lists the nodes without a vote too: tools look here for the id of
// a node that is to be removed.
func describeMeta(name string, cluster proto.ClusterInfo) metaGroup {
	meta := metaGroup{Name: name, Leader: cluster.Leader, Size: len(cluster.Nodes)}
	voters := 0
	for _, node := range cluster.Nodes {
		if node.Voter {
			voters++
		}
		if node.Name == cluster.Leader {
			meta.LeaderID = node.ID
		} else {
			meta.Others = append(meta.Others, peer{Name: node.Name, ID: node.ID, Current: node.Online, Offline: !node.Online})
		}
	}
	meta.Quorum = voters/2 + 1
	return meta
}
