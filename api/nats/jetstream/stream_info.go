package jetstream

import (
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

type streamInfo struct {
	Config  streamConfig `json:"config"`
	Created time.Time    `json:"created"`
	State   streamState  `json:"state"`
	Cluster clusterInfo  `json:"cluster"`
	Mirror  *sourceInfo  `json:"mirror,omitempty"`
	Sources []sourceInfo `json:"sources,omitempty"`
	Now     time.Time    `json:"ts"`
}

type streamState struct {
	Messages    uint64            `json:"messages"`
	Bytes       uint64            `json:"bytes"`
	FirstSeq    uint64            `json:"first_seq"`
	FirstTime   time.Time         `json:"first_ts"`
	LastSeq     uint64            `json:"last_seq"`
	LastTime    time.Time         `json:"last_ts"`
	NumSubjects int               `json:"num_subjects,omitempty"`
	Subjects    map[string]uint64 `json:"subjects,omitempty"`
	NumDeleted  uint64            `json:"num_deleted,omitempty"`
	Deleted     []uint64          `json:"deleted,omitempty"`
	Consumers   int               `json:"consumer_count"`
}

type clusterInfo struct {
	Name        string     `json:"name"`
	RaftGroup   string     `json:"raft_group,omitempty"`
	Leader      string     `json:"leader,omitempty"`
	LeaderSince time.Time  `json:"leader_since,omitzero"`
	Followers   []peerInfo `json:"replicas,omitempty"`
}

type peerInfo struct {
	Name    string        `json:"name"`
	Current bool          `json:"current"`
	Offline bool          `json:"offline,omitempty"`
	Silent  time.Duration `json:"active"`
	Lag     uint64        `json:"lag,omitempty"`
	Peer    proto.NodeID  `json:"peer"`
}

func (s *scope) describeStream(info *proto.StreamInfo) streamInfo {
	state, now := &info.State, time.Now().UTC()
	out := streamInfo{
		Config:  describeStreamConfig(&info.Config),
		Created: timestamp(info.Created),
		State: streamState{
			Messages:    state.Messages,
			Bytes:       state.Bytes,
			FirstSeq:    state.FirstSeq,
			FirstTime:   timestamp(state.FirstTime),
			LastSeq:     state.LastSeq,
			LastTime:    timestamp(state.LastTime),
			NumSubjects: state.NumSubjects,
			Subjects:    state.Subjects,
			NumDeleted:  state.NumDeleted,
			Deleted:     state.Deleted,
			Consumers:   state.Consumers,
		},
		Cluster: s.describeGroup(&info.Group),
		Now:     now,
	}
	if info.Config.Mirror != nil {
		out.Mirror = &describeOrigins(info, errMirrorFailed, now)[0]
	} else {
		out.Sources = describeOrigins(info, errSourceFailed, now)
	}
	return out
}

func (s *scope) describeGroup(group *proto.GroupInfo) clusterInfo {
	cluster := clusterInfo{
		Name:        s.clusterName,
		Leader:      group.Leader,
		LeaderSince: timestamp(group.LeaderSince),
		Followers:   describeFollowers(group),
	}
	if len(group.Replicas) != 1 { // as in nats-server, where a lone replica has none
		cluster.RaftGroup = "S-" + strconv.FormatUint(uint64(group.Stream), 10)
	}
	return cluster
}

func describeFollowers(group *proto.GroupInfo) (followers []peerInfo) {
	for _, r := range group.Replicas {
		if !r.Leader {
			followers = append(followers, describePeer(r))
		}
	}
	return followers
}

func describePeer(r proto.ReplicaInfo) peerInfo {
	return peerInfo{Name: r.Name, Current: r.Current, Offline: !r.Online, Silent: r.Silent, Lag: r.Lag, Peer: r.Node}
}
