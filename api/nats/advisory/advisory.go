// Package advisory writes JetStream's advisories and metrics: JSON events on
// subjects under $JS.EVENT.
//
// Invariants:
//   - An event that nobody would get is not encoded.
//   - Sending never blocks, and an event is sent at most once.
//
// It is not for import outside Flotilla, and may change in any release.
package advisory

import (
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Audience is a tenant's subscribers and streams. Its methods never block.
type Audience interface {
	HasInterest(subject string) bool
	Route(subject string) *proto.Assignment
	Emit(m *proto.CoreMessage)
}

// Kind is a subject's start, and the schema that goes with it.
type Kind struct{ subject, schema string }

func advisory(subject, schema string) Kind {
	return Kind{"$JS.EVENT.ADVISORY." + subject, "io.nats.jetstream.advisory.v1." + schema}
}

// The kinds about a stream.
var (
	StreamCreated       = advisory("STREAM.CREATED", "stream_action")
	StreamUpdated       = advisory("STREAM.UPDATED", "stream_action")
	StreamDeleted       = advisory("STREAM.DELETED", "stream_action")
	StreamLeaderElected = advisory("STREAM.LEADER_ELECTED", "stream_leader_elected")
	BatchAbandoned      = advisory("STREAM.BATCH_ABANDONED", "stream_batch_abandoned")
	SnapshotBegun       = advisory("STREAM.SNAPSHOT_CREATE", "snapshot_create")
	SnapshotComplete    = advisory("STREAM.SNAPSHOT_COMPLETE", "snapshot_complete")
	RestoreBegun        = advisory("STREAM.RESTORE_CREATE", "restore_create")
	RestoreComplete     = advisory("STREAM.RESTORE_COMPLETE", "restore_complete")
)

// The kinds about a consumer.
var (
	ConsumerCreated       = advisory("CONSUMER.CREATED", "consumer_action")
	ConsumerDeleted       = advisory("CONSUMER.DELETED", "consumer_action")
	ConsumerLeaderElected = advisory("CONSUMER.LEADER_ELECTED", "consumer_leader_elected")
	ConsumerPaused        = advisory("CONSUMER.PAUSE", "consumer_pause")
	Pinned                = advisory("CONSUMER.PINNED", "consumer_group_pinned")
	Unpinned              = advisory("CONSUMER.UNPINNED", "consumer_group_unpinned")
	MaxDeliveries         = advisory("CONSUMER.MAX_DELIVERIES", "max_deliver")
	Naked                 = advisory("CONSUMER.MSG_NAKED", "nak")
	Terminated            = advisory("CONSUMER.MSG_TERMINATED", "terminated")
	Acked                 = Kind{"$JS.EVENT.METRIC.CONSUMER.ACK", "io.nats.jetstream.metric.v1.consumer_ack"}
)

// Audit reports a call of the API, and is about no stream.
var Audit = advisory("API", "api_audit")

// Fields are the members of an event, beyond those that Send adds.
type Fields map[string]any

// Client says who asked for something.
type Client struct {
	Host    string `json:"host,omitempty"`
	ID      uint64 `json:"id,omitempty"`
	Account string `json:"acc"`
	User    string `json:"user,omitempty"`
	Name    string `json:"name,omitempty"`
	Lang    string `json:"lang,omitempty"`
	Version string `json:"ver,omitempty"`
	Server  string `json:"server,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Kind    string `json:"kind"`
	Type    string `json:"client_type"`
}

// Event is an advisory of some kind. Its stream and consumer may be empty.
type Event struct {
	Kind             Kind
	Stream, Consumer string
}

func (e Event) subject() string {
	subject := e.Kind.subject
	for _, name := range [...]string{e.Stream, e.Consumer} {
		if name != "" {
			subject += "." + name
		}
	}
	return subject
}

// Wanted reports whether a subscriber or a stream would get the event.
func (e Event) Wanted(by Audience) bool {
	subject := e.subject()
	return by.HasInterest(subject) || by.Route(subject) != nil
}

// Send sends the event if it is wanted, and only then asks for its fields.
func (e Event) Send(to Audience, describe func() Fields) {
	if !e.Wanted(to) {
		return
	}
	const idLength = 22
	fields := describe()
	fields["type"], fields["id"], fields["timestamp"] = e.Kind.schema, rand.Text()[:idLength], time.Now().UTC()
	if e.Stream != "" {
		fields["stream"] = e.Stream
	}
	if e.Consumer != "" {
		fields["consumer"] = e.Consumer
	}
	body, err := json.Marshal(fields)
	if err != nil {
		panic(err) // no value of an event's types is beyond JSON
	}
	to.Emit(&proto.CoreMessage{Subject: e.subject(), Body: body})
}
