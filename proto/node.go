package proto

import "slices"

// Addresses are where clients reach a node. A closed listener has none.
type Addresses struct {
	NATS  string `json:"nats,omitempty"`
	Queue string `json:"queue,omitempty"`
	HTTP  string `json:"http,omitempty"`
	SQS   string `json:"sqs,omitempty"`
	// Admin is the listener with the operator routes, which is HTTP unless they have their own.
	Admin string `json:"admin,omitempty"`
}

// Shortage is the set of resources that a node has too little of to take publishes.
type Shortage uint8

// The shortages. Their numbers cross the network.
const (
	ShortOfDisk Shortage = 1 << iota
	ShortOfMemory
	OverFileQuota
	OverMemoryQuota
)

// Quota is a bound that a node may put on the bytes of its replicas of one kind of storage.
type Quota struct {
	Storage, Setting string
	Shortage         Shortage // of a node that is over it
}

// The quotas.
var (
	FileQuota   = Quota{"file", "max_file_store", OverFileQuota}
	MemoryQuota = Quota{"memory", "max_memory_store", OverMemoryQuota}
)

// Quotas has the bytes that each allows. One that is missing bounds nothing.
type Quotas map[Quota]uint64

// Overdrawn lists the quotas that s says are exceeded.
func (s Shortage) Overdrawn() []Quota {
	return slices.DeleteFunc([]Quota{FileQuota, MemoryQuota}, func(q Quota) bool { return !s.Has(q.Shortage) })
}

// Has reports whether s includes any of those.
func (s Shortage) Has(those Shortage) bool { return s&those != 0 }

// Names lists the resources that are short. It is never nil.
func (s Shortage) Names() []string {
	names := []string{}
	if s.Has(ShortOfDisk) {
		names = append(names, "disk")
	}
	if s.Has(ShortOfMemory) {
		names = append(names, "memory")
	}
	for _, q := range s.Overdrawn() {
		names = append(names, q.Storage+"_quota")
	}
	return names
}

// NodeInfo is a member of the cluster, as one node sees it.
type NodeInfo struct {
	ID        NodeID    `json:"id"`
	Name      string    `json:"name"`
	Online    bool      `json:"online"`
	Tags      []string  `json:"tags"`
	Addresses Addresses `json:"addresses"`
	Voter     bool      `json:"voter"`    // in the meta group
	Draining  bool      `json:"draining"` // it takes no replicas, and is losing those it has
	Healthy   bool      `json:"healthy"`  // online, with a working disk
	FreeBytes uint64    `json:"free_bytes"`
	Replicas  int       `json:"replicas"` // assigned to it, leavers included

	Shortages  []string `json:"shortages"`  // see Shortage.Names
	Superseded bool     `json:"superseded"` // a node with other data has taken its name
	Version    uint32   `json:"version"`    // the highest semantics version that its build supports
}

// ClusterInfo is the cluster as one node sees it.
type ClusterInfo struct {
	ID     ClusterID  `json:"id"`     // empty until the node has joined
	Leader string     `json:"leader"` // the meta leader's name; empty when there is none
	Nodes  []NodeInfo `json:"nodes"`  // by name
	// Version is the semantics version that the cluster runs at.
	Version uint32 `json:"version"`
}

// Verification compares a stream's replicas at one log index.
type Verification struct {
	// Consistent means that every replica answered, and all hashes are equal.
	Consistent bool          `json:"consistent"`
	Index      uint64        `json:"index"`
	Replicas   []ReplicaHash `json:"replicas"`
}

// ReplicaHash covers one replica's messages and consumer state.
type ReplicaHash struct {
	Node  string `json:"node"` // a name
	Hash  string `json:"hash"`
	Error string `json:"error,omitempty"` // why there is no hash
}
