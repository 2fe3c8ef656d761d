package admin

import (
	"context"
	"net/http"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

type (
	// Stream describes a stream. Without a Leader, its counts are unknown and zero.
	Stream = schema.Stream
	// StreamConfig is a stream's settings.
	StreamConfig = schema.StreamConfig
	// StreamPatch changes the fields of a StreamConfig that are not nil.
	StreamPatch = schema.StreamPatch
	// Transform maps the subjects that match Source to Dest. The zero one is none.
	Transform = schema.Transform
	// Republish sends stored messages on as core messages. The zero one is none.
	Republish = schema.Republish
	// Source is a stream to copy from. As a mirror, the zero one is none.
	Source = schema.Source
	// SourceState is how far a stream has copied another.
	SourceState = schema.SourceState
	// Replica is one copy of a stream.
	Replica = schema.Replica
	// Outbox describes the messages that wait to move to another stream.
	Outbox = schema.Outbox
	// Replacement moves the replica on Node, to any node that fits if With is empty.
	Replacement = schema.Replace
	// RecoverStreamOptions name the Survivor, which must be the best replica unless Force is set.
	RecoverStreamOptions = schema.RecoverStream
	// Duration is a time.Duration that JSON spells as "30s".
	Duration = schema.Duration
	// Retention says when a message goes.
	Retention = proto.Retention
)

// The values of Retention.
const (
	RetainLimits    = proto.RetainLimits    // only at a limit
	RetainInterest  = proto.RetainInterest  // once no consumer needs it
	RetainWorkQueue = proto.RetainWorkQueue // once it is acknowledged
)

// The values of StreamConfig.Discard: which message goes when a stream is full.
const (
	DiscardOld = schema.DiscardOld
	DiscardNew = schema.DiscardNew
)

// ChangeOptions are for a call that may move a stream's replicas. By default it lasts
// until they have settled.
type ChangeOptions struct {
	// NoWait returns once the change is recorded. The stream is Moving until it is done.
	NoWait bool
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
	Node  string `json:"node"`
	Hash  string `json:"hash"`
	Error string `json:"error,omitempty"` // why there is no hash
}

// Streams lists the streams, by name.
func (c *Client) Streams(ctx context.Context, options ListOptions) (StreamList, error) {
	return call[StreamList](ctx, c, options.request("streams"))
}

// Stream describes a stream.
func (c *Client) Stream(ctx context.Context, name string) (Stream, error) {
	return call[Stream](ctx, c, get("streams", name))
}

// CreateStream creates a stream. It also succeeds if an identical one exists.
func (c *Client) CreateStream(ctx context.Context, config StreamConfig) (Stream, error) {
	return call[Stream](ctx, c, post(actsOnce, config, "streams"))
}

// UpdateStream changes some of a stream's settings.
func (c *Client) UpdateStream(ctx context.Context, name string, patch StreamPatch, options ChangeOptions) (Stream, error) {
	return c.change(ctx, request{method: http.MethodPatch, route: []string{"streams", name}, effect: actsOnce, json: patch}, options)
}

// DeleteStream deletes a stream, with its messages and consumers.
func (c *Client) DeleteStream(ctx context.Context, name string) error {
	return c.do(ctx, remove("streams", name))
}

// MoveStream puts a stream's replicas on exactly these nodes.
func (c *Client) MoveStream(ctx context.Context, name string, nodes []string, options ChangeOptions) (Stream, error) {
	return c.change(ctx, post(actsOnce, schema.Move{Nodes: nodes}, "streams", name, "move"), options)
}

// ReplaceReplica moves one of a stream's replicas to another node.
func (c *Client) ReplaceReplica(ctx context.Context, stream string, replacement Replacement, options ChangeOptions) (Stream, error) {
	return c.change(ctx, post(actsEachTime, replacement, "streams", stream, "replace"), options)
}

func (c *Client) change(ctx context.Context, r request, options ChangeOptions) (Stream, error) {
	if r.unbounded = !options.NoWait; options.NoWait {
		r = r.with("wait", "false")
	}
	return call[Stream](ctx, c, r)
}

// StepDownStream hands the leadership of a stream, and so of its consumers, to another replica.
func (c *Client) StepDownStream(ctx context.Context, name string, options StepDownOptions) (leader string, err error) {
	return c.stepDown(ctx, options, "streams", name, "stepdown")
}

// VerifyStream has every replica hash all that it holds, and lasts as long as that takes.
// That they differ is no error: the result is then not Consistent.
func (c *Client) VerifyStream(ctx context.Context, name string) (Verification, error) {
	r := post(onlyReads, nil, "streams", name, "verify")
	r.unbounded = true
	return call[Verification](ctx, c, r)
}

// RecoverStream restarts a stream from one replica, when most of them are gone for good.
// Writes that only the others had are lost, even acknowledged ones. Without a Survivor it
// changes nothing, and its error names the best one.
func (c *Client) RecoverStream(ctx context.Context, name string, options RecoverStreamOptions) (Stream, error) {
	r := post(actsEachTime, options, "streams", name, "recover")
	r.wait = recoveryWait
	return call[Stream](ctx, c, r)
}
