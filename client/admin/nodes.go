package admin

import "context"

// Node is a member of the cluster.
type Node struct {
	ID        string    `json:"id"` // of its data directory: a wiped node has a new one
	Name      string    `json:"name"`
	Online    bool      `json:"online"`
	Tags      []string  `json:"tags"`
	Addresses Addresses `json:"addresses"`
	Voter     bool      `json:"voter"`    // in the meta group
	Draining  bool      `json:"draining"` // it takes no replicas, and is losing those it has
	Healthy   bool      `json:"healthy"`  // online, with a working disk
	FreeBytes uint64    `json:"free_bytes"`
	Replicas  int       `json:"replicas"` // assigned to it, those that are leaving included

	// Shortages are why it takes no publishes: "disk", "memory", "file_quota" or "memory_quota".
	Shortages  []string `json:"shortages"`
	Superseded bool     `json:"superseded"` // a node with other data has taken its name
	Version    uint32   `json:"version"`    // the highest semantics version that its build supports
}

// Addresses are where clients reach a node. A closed listener has none.
type Addresses struct {
	NATS  string `json:"nats,omitempty"`
	Queue string `json:"queue,omitempty"`
	HTTP  string `json:"http,omitempty"`
	SQS   string `json:"sqs,omitempty"`
	Admin string `json:"admin,omitempty"` // the listener that serves this API
}

// NodeStatus is a node and what it still holds, which is a drain's progress.
type NodeStatus struct {
	Node
	Leaders int    `json:"leaders"`
	Bytes   uint64 `json:"bytes"`
	// Stuck says, for each replica that cannot leave a draining node, why not.
	Stuck []string `json:"stuck,omitempty"`
	// Encryption is nil if the node did not answer.
	Encryption *Encryption `json:"encryption,omitempty"`
}

// Encryption is how far a node's files are under its current key. Keys appear as their ids.
type Encryption struct {
	Key     string   `json:"key,omitempty"`      // empty while encryption is off
	OldKeys []string `json:"old_keys,omitempty"` // the others that its files may still need
	Plain   bool     `json:"plain,omitempty"`    // some files may not be encrypted yet, though it has a key
	// StaleSecrets counts the SQS secrets that are still under an earlier cluster key.
	StaleSecrets int `json:"stale_secrets,omitempty"`
	// Settled means that none of that remains, so the node needs only its first keys.
	Settled bool `json:"settled"`
}

// Node describes a node.
func (c *Client) Node(ctx context.Context, name string) (NodeStatus, error) {
	return call[NodeStatus](ctx, c, get("nodes", name))
}

// DrainNode has the cluster move every replica off a node, and place no more there. It
// returns at once; the node is drained when [Client.Node] shows no Replicas.
func (c *Client) DrainNode(ctx context.Context, name string) (NodeStatus, error) {
	return call[NodeStatus](ctx, c, post(actsOnce, nil, "nodes", name, "drain"))
}

// UndrainNode lets a node hold replicas again.
func (c *Client) UndrainNode(ctx context.Context, name string) (NodeStatus, error) {
	return call[NodeStatus](ctx, c, post(actsOnce, nil, "nodes", name, "undrain"))
}

// RemoveNode drains a node and takes it out of the cluster for good, and lasts as long as
// that takes. After ErrOutcomeUnknown, call it again: CodeNodeNotFound then means that it is done.
func (c *Client) RemoveNode(ctx context.Context, name string) error {
	r := remove("nodes", name)
	r.effect, r.unbounded = actsOnce, true
	return c.do(ctx, r)
}
