package proto

import "time"

// MoveKind says what a Move moves.
type MoveKind string

// The kinds of move.
const (
	MoveLeader  MoveKind = "leader"
	MoveReplica MoveKind = "replica"
)

// Move takes a stream's leadership, or one replica, to another node. Nodes go by name.
type Move struct {
	Kind   MoveKind `json:"kind"`
	Tenant string   `json:"tenant"`
	Stream string   `json:"stream"`
	From   string   `json:"from"` // empty for a replica that was missing
	To     string   `json:"to"`
}

// PlacementPlan is where a new stream would go.
type PlacementPlan struct {
	Nodes    []string      `json:"nodes"`             // the leader first; empty if refused
	Refusal  string        `json:"refusal,omitempty"` // why there is no placement
	Verdicts []NodeVerdict `json:"verdicts"`          // for every node, by name
}

// NodeVerdict is why a node was chosen or passed over.
type NodeVerdict struct {
	Node   string `json:"node"`
	Chosen bool   `json:"chosen"`
	Reason string `json:"reason"`
}

// NodeStatus is a node and what it still holds, which is a drain's progress.
type NodeStatus struct {
	NodeInfo
	Leaders int    `json:"leaders"`
	Bytes   uint64 `json:"bytes"`
	// Stuck says, for each replica that cannot leave a draining node, why not.
	Stuck []string `json:"stuck,omitempty"`
	// Encryption is nil if the node did not answer.
	Encryption *Encryption `json:"encryption,omitempty"`
}

// ReplicaReport is one replica as its own node sees it. It is no linearizable
// read, and is there even when the stream has no leader.
type ReplicaReport struct {
	Stream  StreamID `json:"stream"`
	Leading bool     `json:"leading,omitempty"`
	// HandedAgo is the time since it was given the lead. It is zero if it won an election.
	HandedAgo time.Duration `json:"handed_ago,omitempty"`
	Messages  uint64        `json:"messages,omitempty"`
	Bytes     uint64        `json:"bytes,omitempty"`
	Memory    bool          `json:"memory,omitempty"` // the stream's storage
	Consumers int           `json:"consumers,omitempty"`
	Fault     string        `json:"fault,omitempty"` // why it has stopped
	// Lost means that its log or its vote is gone. It is replaced once the rest have a majority.
	Lost bool `json:"lost,omitempty"`
	// Damage is what it has yet to repair from a peer. It works meanwhile, unless Fault is set.
	Damage string `json:"damage,omitempty"`
	// Recoverable means that a stream could be recovered from it. Its log, or else its
	// checkpoint, ends with the entry LastIndex, of LastTerm.
	Recoverable bool   `json:"recoverable,omitempty"`
	LastIndex   uint64 `json:"last_index,omitempty"`
	LastTerm    uint64 `json:"last_term,omitempty"`
}

// ClusterStats counts each stream once, and each node's share.
type ClusterStats struct {
	Streams   int          `json:"streams"`
	Consumers int          `json:"consumers"`
	Messages  uint64       `json:"messages"`
	Bytes     uint64       `json:"bytes"`
	Nodes     []NodeStatus `json:"nodes"`
}

// Finding is something wrong with the cluster.
type Finding struct {
	Kind     string `json:"kind"`     // such as "no_quorum"
	Critical bool   `json:"critical"` // data is unavailable, or about to be
	Problem  string `json:"problem"`
	Remedy   string `json:"remedy"` // a command, or else what to do
}

// Restored is what an archive held, and a restore has put back.
type Restored struct {
	Streams   []RestoredStream   `json:"streams"`
	Exchanges []RestoredExchange `json:"exchanges,omitempty"`
	Tenants   []RestoredTenant   `json:"tenants,omitempty"`
}

// RestoredStream is one stream of an archive.
type RestoredStream struct {
	Tenant    string `json:"tenant"`
	Name      string `json:"name"`
	Replicas  int    `json:"replicas"`
	Messages  uint64 `json:"messages"`
	Consumers int    `json:"consumers"`
}

// RestoreOptions adapt an archive to the cluster.
type RestoreOptions struct {
	// Replicas, if set, is every stream's. Otherwise each keeps its own, or gets as
	// many as the cluster has nodes for.
	Replicas int
	// Only, if set, refuses an archive that holds anything but this one stream.
	Only string
}
