package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"
)

// A driver carries out commands with one client of one SDK. Calls may overlap.
type driver interface{ do(command) reply }

var sdks = []sdk{{"go", newGoDriver}, {"node", newNodeDriver}}

type sdk struct {
	name      string
	newDriver func(*testing.T) driver
}

// command has the arguments of every operation. Its JSON uses the TypeScript SDK's names.
type command struct {
	Serial int    `json:"serial"`
	Op     string `json:"op"`

	URL       string `json:"url,omitempty"`
	CA        string `json:"ca,omitempty"` // PEM
	SeedsOnly bool   `json:"seedsOnly,omitempty"`

	Queue      string   `json:"queue,omitempty"`
	Settings   settings `json:"settings"`
	Exchange   string   `json:"exchange,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	RoutingKey string   `json:"routingKey,omitempty"`

	Messages  []message `json:"messages,omitempty"` // pipelined
	TimeoutMs int       `json:"timeoutMs,omitempty"`

	Group     string         `json:"group,omitempty"`
	Prefetch  int            `json:"prefetch,omitempty"`
	From      *uint64        `json:"from,omitempty"`
	Positions map[int]uint64 `json:"positions,omitempty"`

	Consumer int `json:"consumer"`
	Delivery int `json:"delivery"`
}

// settings declare a stream if they have partitions.
type settings struct {
	ExactlyOnce     bool   `json:"exactlyOnce,omitempty"`
	DeadLetterQueue string `json:"deadLetterQueue,omitempty"`
	MaxDeliveries   int    `json:"maxDeliveries,omitempty"`
	Capacity        int64  `json:"capacity,omitempty"`
	Partitions      int    `json:"partitions,omitempty"`
	MaxLength       int64  `json:"maxLength,omitempty"`
}

type message struct {
	Queue        string `json:"queue,omitempty"`
	Exchange     string `json:"exchange,omitempty"`
	RoutingKey   string `json:"routingKey,omitempty"`
	ID           string `json:"id,omitempty"`
	Body         []byte `json:"body"`
	TTLMs        int    `json:"ttlMs,omitempty"`
	Partition    *int   `json:"partition,omitempty"`
	PartitionKey string `json:"partitionKey,omitempty"`
}

type reply struct {
	Serial  int
	Failure *failure

	Confirmations  []confirmation
	Consumer       int
	Delivery       delivery
	Ended, Applied bool
	Leader         string
	Partitions     int
	Nodes          []string
}

type failure struct{ Outcome, Code, Message string }

// The outcomes of a failure.
const (
	refused     = "refused"
	unavailable = "unavailable"
	unknown     = "unknown"
)

type confirmation struct {
	ID        string
	Routed    int
	Duplicate bool
}

type delivery struct {
	Handle      int
	ID          string
	Body        []byte
	Time        time.Time
	Count       int
	Redelivered bool
	Partition   int
	Offset      uint64
}

// session is a driver whose failures end the test.
type session struct {
	driver
	t *testing.T
}

func (s sdk) connect(t *testing.T, url string) session {
	t.Helper()
	c := session{s.newDriver(t), t}
	c.must(command{Op: "connect", URL: url})
	return c
}

func (s session) must(c command) reply {
	s.t.Helper()
	r := s.do(c)
	if r.Failure != nil {
		s.t.Fatalf("%s failed: %+v", c.Op, *r.Failure)
	}
	return r
}

// fails returns the error's message.
func (s session) fails(c command, outcome, code string) string {
	s.t.Helper()
	f := s.do(c).Failure
	if f == nil || f.Outcome != outcome || f.Code != code {
		s.t.Fatalf("%s ended with %+v, want %s with the code %s", c.Op, f, outcome, code)
	}
	return f.Message
}

var foreignToNames = regexp.MustCompile(`[^A-Za-z0-9_]`)

// name returns a name for a queue or an exchange that no other test has.
func (s session) name(role string) string {
	return foreignToNames.ReplaceAllString(s.t.Name(), "_") + "-" + role
}

func (s session) declare(role string, with settings) (queue string) {
	s.t.Helper()
	s.must(command{Op: "declare", Queue: s.name(role), Settings: with})
	return s.name(role)
}

func (s session) publish(messages ...message) []confirmation {
	s.t.Helper()
	return s.must(command{Op: "publish", Messages: messages}).Confirmations
}

func (s session) consume(queue string) (consumer int) {
	s.t.Helper()
	return s.must(command{Op: "consume", Queue: queue}).Consumer
}

func (s session) next(consumer int) delivery {
	s.t.Helper()
	return s.must(command{Op: "next", Consumer: consumer}).Delivery
}

// expect takes one delivery for each body, in their order, and settles none.
func (s session) expect(consumer int, bodies ...string) (deliveries []delivery) {
	s.t.Helper()
	for _, body := range bodies {
		d := s.next(consumer)
		if string(d.Body) != body {
			s.t.Fatalf("got %.60q, want %.60q", d.Body, body)
		}
		deliveries = append(deliveries, d)
	}
	return deliveries
}

func (s session) settle(op string, d delivery, then ...message) (applied bool) {
	s.t.Helper()
	return s.must(command{Op: op, Delivery: d.Handle, Messages: then}).Applied
}

func to(queue string, bodies ...string) (messages []message) {
	for _, body := range bodies {
		messages = append(messages, message{Queue: queue, Body: []byte(body)})
	}
	return messages
}

// numbers returns count bodies, which count up from first.
func numbers(first, count int) []string {
	bodies := slices.Grow([]string(nil), count)
	for i := range count {
		bodies = append(bodies, fmt.Sprint(first+i))
	}
	return bodies
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}
