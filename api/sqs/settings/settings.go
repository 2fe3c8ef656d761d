// Package settings translates between a queue's SQS attributes and its proto.QueueSpec.
//
// Invariants:
//   - What the engine has a setting for is read from there, since an operator may have
//     changed the stream. The rest is kept, as text, in the lease's Attributes.
//   - It looks at one queue only. The caller checks what a redrive policy names.
//
// It is not for import outside Flotilla, and may change in any release.
package settings

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

const (
	fifoSuffix  = ".fifo"
	dedupWindow = 5 * time.Minute
)

// IsIdentifier reports whether text can name a standard queue, a batch's entry or a permission.
func IsIdentifier(text string) bool {
	const characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return text != "" && len(text) <= maxIdentifier && strings.Trim(text, characters) == ""
}

const maxIdentifier = 80

// IdentifierRule words IsIdentifier, for wire.Invalid.
const IdentifierRule = "It must have 1 to 80 alphanumeric characters, hyphens or underscores"

// IsQueueName reports whether a queue of either type can have that name.
func IsQueueName(name string) bool {
	return len(name) <= maxIdentifier && IsIdentifier(strings.TrimSuffix(name, fifoSuffix))
}

// New returns the queue that CreateQueue asks for.
func New(name string, given map[string]string, owner Owner) (*Queue, error) {
	fifo := strings.HasSuffix(name, fifoSuffix)
	switch {
	case name == "":
		return nil, wire.Missing("QueueName")
	case !IsQueueName(name):
		return nil, wire.Invalid("QueueName", name, IdentifierRule+", counting the "+fifoSuffix+" of a FIFO queue")
	case fifo != strings.EqualFold(given[fifoQueue], "true"):
		return nil, wire.Invalid("QueueName", name, "It must end with %s if the attribute %s is true, and only then", fifoSuffix, fifoQueue)
	}
	q := &Queue{Owner: owner, QueueSpec: &proto.QueueSpec{
		Name: name, QueueConfig: proto.QueueConfig{Durable: true, Lease: &proto.LeaseConfig{FIFO: fifo}},
		MaxAge: 4 * 24 * time.Hour, ExactlyOnce: fifo,
	}}
	if fifo {
		q.DedupWindow = dedupWindow
	}
	return q, q.Set(given)
}

// Queue is a leased queue, seen through its attributes.
type Queue struct {
	*proto.QueueSpec
	Owner Owner
}

// Set changes attributes. If it fails, the spec is to be thrown away.
func (q *Queue) Set(given map[string]string) error {
	if given[kmsKey] != "" && strings.EqualFold(given[managedEncryption], "true") {
		return wire.InvalidAttributeValue.Errorf("A queue can have only one kind of server-side encryption: %s or %s.", kmsKey, managedEncryption)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !q.Has(name) {
			return Unknown(name)
		}
		if err := attributes[name].set(q, name, given[name]); err != nil {
			return err
		}
	}
	if q.Lease.Attributes[throughputLimit] == perGroupLimit && !q.Lease.DedupPerGroup {
		return badValue(throughputLimit, "%s needs the %s %s", perGroupLimit, dedupScope, perGroupScope)
	}
	q.AckTimeout = max(VisibilityTimeout(q.Lease), time.Second) // for the clients of other doors
	return nil
}

// Has reports whether the attribute can be set on a queue of this type.
func (q *Queue) Has(name string) bool {
	a, known := attributes[name]
	return known && (q.Lease.FIFO || !a.fifoOnly)
}

// Unknown is the error for an attribute that a queue cannot have.
func Unknown(name string) error {
	return wire.InvalidAttributeName.Errorf("Unknown Attribute %.300s.", name)
}

// All returns the attributes that can be set, and have a value.
func (q *Queue) All() map[string]string {
	all := map[string]string{}
	for name := range attributes {
		if value := q.get(name); value != "" && q.Has(name) {
			all[name] = value
		}
	}
	if all[kmsKey] == "" && q.Lease.Attributes[kmsKeyReuse] == "" {
		delete(all, kmsKeyReuse)
	}
	return all
}

func (q *Queue) get(name string) string { return attributes[name].get(q, name) }

// Matches checks, for a CreateQueue that finds its queue, that it agrees with wanted on the given attributes.
func (q *Queue) Matches(wanted *Queue, given map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if has, wants := q.get(name), wanted.get(name); has != wants && !sameJSON(has, wants) {
			return wire.QueueNameExists.Errorf("A queue already exists with the same name and a different value for attribute %s.", name)
		}
	}
	return nil
}

// VisibilityTimeout is for a receive that gives none.
func VisibilityTimeout(c *proto.LeaseConfig) time.Duration {
	return time.Duration(number(c, visibilityTimeout)) * time.Second
}

// WaitTime is for a receive that gives none.
func WaitTime(c *proto.LeaseConfig) time.Duration {
	return time.Duration(number(c, waitTime)) * time.Second
}

// MaxMessageSize is in bytes.
func MaxMessageSize(c *proto.LeaseConfig) int { return number(c, maxMessageSize) }

// DeduplicatesByContent reports whether a body can stand in for a deduplication id.
func DeduplicatesByContent(c *proto.LeaseConfig) bool { return kept(c, contentBasedDedup) == "true" }

func number(c *proto.LeaseConfig, name string) int {
	n, _ := strconv.Atoi(kept(c, name)) // Set has checked it
	return n
}
