package proto

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A queue is a stream that has a QueueConfig. A classic one has interest retention,
// the durable consumer QueueConsumer, and one more for each group. A stream queue has
// limits retention, and a subject for each partition.

// Bounds on queues.
const (
	MaxPartitions = 1024
	MaxPrefetch   = 10_000
)

// Instant is the TTL of a message that expires as it is stored.
const Instant time.Duration = 1

// QueueConfig is what a queue needs beyond a stream's settings.
type QueueConfig struct {
	// Partitions is zero for a classic queue.
	Partitions int `json:"partitions,omitempty"`
	// Durable only spares it from garbage collection.
	Durable bool `json:"durable,omitempty"`
	// DefaultTTL is for the messages that have none. It may be Instant.
	DefaultTTL time.Duration `json:"default_ttl,omitempty"`
	// Capacity is the undelivered messages, of any one group, at which publishers are held back.
	Capacity uint64 `json:"capacity,omitempty"`
	// Lease makes a classic queue a leased one.
	Lease *LeaseConfig `json:"lease,omitempty"`
}

// QueueSpec is a queue as its users declare it. A zero number takes the node's default.
type QueueSpec struct {
	Name string
	QueueConfig
	Replicas    int
	ExactlyOnce bool
	DedupWindow time.Duration

	// These are for a classic queue. DeadLetter names a queue.
	DeadLetter    string
	MaxDeliveries uint64
	AckTimeout    time.Duration

	// These are for each partition of a stream queue. MaxAge is for a leased queue too.
	MaxLength uint64
	MaxAge    time.Duration
}

// QueueNotFound is the error for a queue that does not exist.
func QueueNotFound(name string) *Error {
	return Errorf(CodeQueueNotFound, "queue %.300q does not exist", name)
}

// Validate checks a declaration, whether or not its defaults are filled in.
func (s *QueueSpec) Validate() error {
	err := CheckQueueName("queue", s.Name)
	if s.DeadLetter != "" {
		err = cmp.Or(err, CheckQueueName("dead-letter queue", s.DeadLetter))
	}
	switch {
	case err != nil:
		return err
	case s.DeadLetter == s.Name:
		return Errorf(CodeBadRequest, "queue %q cannot be its own dead-letter queue", s.Name)
	case s.Partitions < 0 || s.Partitions > MaxPartitions:
		return Errorf(CodeBadRequest, "a stream queue has 1 to %d partitions, not %d", MaxPartitions, s.Partitions)
	case min(s.DefaultTTL, s.DedupWindow, s.AckTimeout, s.MaxAge) < 0:
		return Errorf(CodeBadRequest, "a queue's times cannot be negative")
	}
	return nil
}

// Configs returns the stream that a complete declaration stands for, and its consumers.
func (s *QueueSpec) Configs() (StreamConfig, []ConsumerConfig) {
	stream := StreamConfig{Name: QueueStream(s.Name), Replicas: s.Replicas, AllowTTL: true, Queue: new(s.QueueConfig)}
	stream.Subjects = stream.queueSubjects()
	if s.ExactlyOnce {
		stream.DuplicateWindow = s.DedupWindow
	}
	if s.Partitions > 0 {
		stream.Retention, stream.MaxPerSubject, stream.MaxAge, stream.Queue.Capacity = RetainLimits, s.MaxLength, s.MaxAge, 0
		return stream, nil
	}
	if stream.Retention = RetainInterest; s.Lease != nil {
		stream.MaxAge = s.MaxAge
	}
	consumer := ConsumerConfig{Name: QueueConsumer, Durable: true, Start: StartAll, Ack: AckExplicit, AckWait: s.AckTimeout, MaxDeliver: s.MaxDeliveries}
	if s.DeadLetter != "" {
		consumer.DeadLetter = QueueSubject(s.DeadLetter)
	}
	return stream, []ConsumerConfig{consumer}
}

// QueueSpec undoes Configs, for a stream that is a queue.
func (a *Assignment) QueueSpec() QueueSpec {
	c := &a.Config
	s := QueueSpec{
		Name: QueueName(c.Name), QueueConfig: *c.Queue, Replicas: c.Replicas,
		ExactlyOnce: c.DuplicateWindow > 0, DedupWindow: c.DuplicateWindow, MaxLength: c.MaxPerSubject, MaxAge: c.MaxAge,
	}
	if own := a.Consumers[QueueConsumer]; own != nil {
		s.MaxDeliveries, s.AckTimeout = own.Config.MaxDeliver, own.Config.AckWait
		if target, ok := QueueAt(own.Config.DeadLetter); ok {
			s.DeadLetter = target
		}
	}
	return s
}

// ClassicQueue reports whether the stream is one.
func (c *StreamConfig) ClassicQueue() bool { return c.Queue != nil && c.Queue.Partitions == 0 }

func (c *StreamConfig) queueSubjects() []string {
	return []string{queuePrefix + c.Name, queuePrefix + c.Name + ".*"}
}

// sameKind reports whether an update may turn one queue, or none, into the other.
func (q *QueueConfig) sameKind(other *QueueConfig) bool {
	if q == nil || other == nil {
		return q == other
	}
	if q.Lease == nil || other.Lease == nil {
		return q.Lease == other.Lease && q.Partitions == other.Partitions
	}
	return q.Lease.FIFO == other.Lease.FIFO && q.Lease.Salt == other.Lease.Salt
}

// checkQueue keeps an update from taking away what makes the stream a queue.
func (c *StreamConfig) checkQueue() error {
	q, own := c.Queue, c.queueSubjects()
	if q == nil {
		return nil
	}
	refuse := func(why string) error { return Errorf(CodeStreamConfig, "stream %q is a queue, so %s", c.Name, why) }
	switch {
	case q.Partitions < 0 || q.Partitions > MaxPartitions || q.DefaultTTL < 0 || CheckQueueName("queue", QueueName(c.Name)) != nil:
		return refuse("its name, partitions and default TTL must be a queue's")
	case q.Lease != nil && (q.Partitions > 0 || q.Lease.Delay < 0 || q.Lease.Secret == ""):
		return refuse("it can be leased only with a secret, and without partitions")
	case c.Restoring():
	case !slices.Contains(c.Subjects, own[0]) || !slices.Contains(c.Subjects, own[1]):
		return refuse("it must keep its subjects " + strings.Join(own, " and "))
	case q.Partitions > 0 && (len(c.Subjects) > len(own) || c.Retention != RetainLimits):
		return refuse("it must keep limits retention, and takes no other subjects")
	case q.Partitions == 0 && c.Retention != RetainInterest:
		return refuse("it must keep interest retention")
	case !c.AllowTTL || len(c.Origins()) > 0 || c.Transform != nil || c.AllowSchedules || c.AllowRollup || c.NoAck:
		return refuse("it must allow TTLs, and cannot have sources, a transform, schedules, rollups or no-ack")
	}
	return nil
}
