package monitor

import (
	"context"
	"net/http"
	"time"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
)

// jetStreamReport counts the replicas that one node holds.
type jetStreamReport struct {
	usage
	ID              proto.NodeID    `json:"server_id"`
	Now             time.Time       `json:"now"`
	Config          capacity        `json:"config"`
	Streams         int             `json:"streams"`
	StreamsLeader   int             `json:"streams_leader"`
	Consumers       int             `json:"consumers"`
	ConsumersLeader int             `json:"consumers_leader"`
	Messages        uint64          `json:"messages"`
	Bytes           uint64          `json:"bytes"`
	Meta            metaGroup       `json:"meta_cluster"`
	Details         []accountDetail `json:"account_details,omitempty"`
	Total           int             `json:"total"` // of accounts
}

// usage divides the bytes as the quotas do, though memory streams are on disk too. Nothing is reserved.
type usage struct {
	Memory          uint64   `json:"memory"`
	Storage         uint64   `json:"storage"`
	ReservedMemory  uint64   `json:"reserved_memory"`
	ReservedStorage uint64   `json:"reserved_storage"`
	Accounts        int      `json:"accounts"`
	API             apiStats `json:"api"`
}

// capacity is what the node could hold, against which tools measure its usage.
type capacity struct {
	MaxMemory  uint64 `json:"max_memory"`
	MaxStorage uint64 `json:"max_storage"`
	StoreDir   string `json:"store_dir,omitempty"`
	SyncAlways bool   `json:"sync_always"`
}

type accountDetail struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	usage
	Streams []jetstream.StreamDetail `json:"stream_detail,omitempty"`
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
	if q.LeaderOnly && m.config.Cluster.Cluster().Leader != m.config.Cluster.Self().Name {
		return nil
	}
	door := m.config.Door()
	out, replicas, err := m.describeJetStream(ctx, &door)
	if err == nil && q.wantsAccount() {
		account := accountDetail{Name: proto.DefaultTenant, ID: proto.DefaultTenant, usage: out.usage}
		if q.Streams || q.Consumers {
			account.Streams, err = m.surveyStreams(ctx, q, replicas)
		}
		out.Details = []accountDetail{account}
	}
	if err != nil {
		return &answer{Data: out, Error: &refusal{http.StatusServiceUnavailable, err.Error()}}
	}
	return &answer{Data: out}
}

// wantsAccount reports whether the only account is named, or on the page that is asked for.
func (q *query) wantsAccount() bool {
	if q.Account != "" {
		return isOurs(q.Account)
	}
	return (q.Accounts || q.Streams || q.Consumers) && q.Offset <= 0
}

func (m *Monitor) surveyStreams(ctx context.Context, q *query, replicas []proto.ReplicaReport) ([]jetstream.StreamDetail, error) {
	survey := jetstream.Survey{Streams: map[proto.StreamID]bool{}, Consumers: q.Consumers, Config: q.Config, RaftGroups: q.RaftGroups}
	for _, r := range replicas {
		survey.Streams[r.Stream] = r.Leading || !q.LedOnly
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	return m.config.Streams.Survey(ctx, survey)
}

// describeJetStream returns a report even with an error. A node that is in no cluster
// yet has no replicas.
func (m *Monitor) describeJetStream(ctx context.Context, door *Door) (out *jetStreamReport, replicas []proto.ReplicaReport, err error) {
	self, info := m.config.Cluster.Self(), m.config.Info()
	out = &jetStreamReport{
		ID: self.ID, Now: time.Now().UTC(), Total: 1, Meta: describeMeta(info.Cluster, m.config.Cluster.Cluster()),
		usage: usage{Accounts: 1, API: apiStats{Level: info.APILevel, Total: door.APIRequests, Errors: door.APIErrors}},
	}
	if m.isMember() {
		ctx, cancel := context.WithTimeout(ctx, censusTimeout)
		defer cancel()
		replicas, err = m.config.Cluster.Census(ctx, self.Name)
	}
	out.count(replicas)
	node := &m.config.Node
	out.Config = capacity{
		MaxMemory:  node.quotaOr(proto.MemoryQuota, uint64(node.MaxMemory)),
		MaxStorage: node.quotaOr(proto.FileQuota, out.Storage+self.FreeBytes),
		StoreDir:   node.DataDir, SyncAlways: true,
	}
	return out, replicas, err
}

func (n *Node) quotaOr(quota proto.Quota, otherwise uint64) uint64 {
	if limit, set := n.Quotas[quota]; set {
		return limit
	}
	return otherwise
}

func (j *jetStreamReport) count(replicas []proto.ReplicaReport) {
	j.Streams = len(replicas)
	for _, r := range replicas {
		j.Consumers += r.Consumers
		j.Messages += r.Messages
		j.Bytes += r.Bytes
		if r.Memory {
			j.Memory += r.Bytes
		}
		if r.Leading {
			j.StreamsLeader++
			j.ConsumersLeader += r.Consumers
		}
	}
	j.Storage = j.Bytes - j.Memory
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
