package monitor

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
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
	if err == nil {
		out.Details, err = m.detailAccounts(ctx, q, &door, replicas)
	}
	if err != nil {
		return &answer{Data: out, Error: &refusal{http.StatusServiceUnavailable, err.Error()}}
	}
	return &answer{Data: out}
}

// census has a node's replicas by tenant, and an entry for every tenant.
type census map[string][]proto.ReplicaReport

// accounts returns the tenant that is named, or the page of them that is asked for.
func (q *query) accounts(all census) []string {
	if _, known := all[q.Account]; known {
		return []string{q.Account}
	}
	if q.Account != "" || !q.Accounts && !q.Streams && !q.Consumers {
		return nil
	}
	names := slices.Sorted(maps.Keys(all))[min(max(q.Offset, 0), len(all)):]
	return names[:min(cmp.Or(max(q.Limit, 0), defaultPage), len(names))]
}

func (m *Monitor) detailAccounts(ctx context.Context, q *query, door *Door, replicas census) (details []accountDetail, err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	for _, name := range q.accounts(replicas) {
		own := jetStreamReport{usage: usage{Accounts: 1, API: m.describeCalls(door.TenantCalls[name])}}
		own.count(replicas[name])
		account := accountDetail{Name: name, ID: name, usage: own.usage}
		if (q.Streams || q.Consumers) && err == nil && len(replicas[name]) > 0 {
			account.Streams, err = m.config.Streams.Survey(ctx, name, q.survey(replicas[name]))
		}
		details = append(details, account)
	}
	return details, err
}

func (q *query) survey(replicas []proto.ReplicaReport) jetstream.Survey {
	survey := jetstream.Survey{Streams: map[proto.StreamID]bool{}, Consumers: q.Consumers, Config: q.Config, RaftGroups: q.RaftGroups}
	for _, r := range replicas {
		survey.Streams[r.Stream] = r.Leading || !q.LedOnly
	}
	return survey
}

func (m *Monitor) describeCalls(calls Calls) apiStats {
	return apiStats{Level: m.config.Info().APILevel, Total: calls.Total, Errors: calls.Errors}
}

// takeCensus leaves out the cluster's own streams. A node that is in no cluster yet has no replicas.
func (m *Monitor) takeCensus(ctx context.Context) (census, error) {
	holdings, err := m.nodes.Holdings()
	var replicas []proto.ReplicaReport
	if err == nil && m.isMember() {
		ctx, cancel := context.WithTimeout(ctx, censusTimeout)
		defer cancel()
		replicas, err = m.nodes.Census(ctx, m.config.Cluster.Self().Name)
	}
	all, owners := census{}, map[proto.StreamID]string{}
	for tenant, streams := range holdings {
		all[tenant] = nil
		for _, a := range streams {
			owners[a.ID] = tenant
		}
	}
	for _, r := range replicas {
		if tenant, owned := owners[r.Stream]; owned {
			all[tenant] = append(all[tenant], r)
		}
	}
	return all, err
}

// describeJetStream returns a report even with an error.
func (m *Monitor) describeJetStream(ctx context.Context, door *Door) (out *jetStreamReport, replicas census, err error) {
	self := m.config.Cluster.Self()
	replicas, err = m.takeCensus(ctx)
	out = &jetStreamReport{
		ID: self.ID, Now: time.Now().UTC(), Total: len(replicas), Meta: describeMeta(m.config.Info().Cluster, m.config.Cluster.Cluster()),
		usage: usage{Accounts: len(replicas), API: m.describeCalls(door.Calls)},
	}
	for _, own := range replicas {
		out.count(own)
	}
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
	j.Streams += len(replicas)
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
