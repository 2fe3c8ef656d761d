package harness

import (
	"net/http"
	"slices"
)

// The replies of Flotilla's operations API are declared again here, so that a
// change to the product's own types cannot pass unnoticed.

// ClusterStatus is the reply to GET /v1/cluster.
type ClusterStatus struct {
	Leader string       `json:"leader"`
	Nodes  []NodeStatus `json:"nodes"`
}

// NodeStatus is one node in a ClusterStatus, and the reply to GET /v1/nodes/{name}.
type NodeStatus struct {
	Name     string   `json:"name"`
	Online   bool     `json:"online"`
	Tags     []string `json:"tags"`
	Voter    bool     `json:"voter"`
	Draining bool     `json:"draining"`
	Replicas int      `json:"replicas"`
}

// Online reports whether the named node is a member, and online.
func (s ClusterStatus) Online(name string) bool {
	return slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == name && n.Online })
}

// StreamStatus is the reply to GET /v1/streams/{name}.
type StreamStatus struct {
	Leader   string          `json:"leader"`
	Messages uint64          `json:"messages"`
	Moving   bool            `json:"moving"`
	Replicas []ReplicaStatus `json:"replicas"`
}

// ReplicaStatus is one replica in a StreamStatus.
type ReplicaStatus struct {
	Node    string `json:"node"`
	Current bool   `json:"current"`
	Lag     uint64 `json:"lag"`
	Joining bool   `json:"joining"`
}

// Move is one of the moves in the reply to POST /v1/cluster/rebalance.
type Move struct {
	Kind   string `json:"kind"`
	Stream string `json:"stream"`
	From   string `json:"from"`
	To     string `json:"to"`
}

// Verification is the reply to POST /v1/streams/{name}/verify.
type Verification struct {
	Consistent bool `json:"consistent"`
	Replicas   []struct {
		Node  string `json:"node"`
		Hash  string `json:"hash"`
		Error string `json:"error"`
	} `json:"replicas"`
}

// ClusterStatus returns the cluster as this Flotilla node sees it.
func (n *Node) ClusterStatus() (status ClusterStatus) {
	n.cluster.t.Helper()
	n.MustCall(http.MethodGet, "/v1/cluster", nil, &status)
	return status
}

// StreamStatus asks this Flotilla node about a stream.
func (n *Node) StreamStatus(stream string) (status StreamStatus) {
	n.cluster.t.Helper()
	n.MustCall(http.MethodGet, "/v1/streams/"+stream, nil, &status)
	return status
}

// Verify has this Flotilla node compare a stream's replicas.
func (n *Node) Verify(stream string) (v Verification) {
	n.cluster.t.Helper()
	n.MustCall(http.MethodPost, "/v1/streams/"+stream+"/verify", nil, &v)
	return v
}
