package queuewire

import "github.com/flotillamq/flotilla/proto"

// Success returns the payload of a reply: "success":true, then the fields of p, which
// may be nil. A client decodes p alone, since the frame's type tells of a failure.
func Success(p Payload) Payload { return &success{ok: true, rest: p} }

type success struct {
	ok   bool
	rest Payload
}

func (p *success) fields(c *codec) {
	if field(c, "success", &p.ok, boolean); p.rest != nil {
		p.rest.fields(c)
	}
}

// Error is the payload of ERROR.
type Error struct {
	Message string
	Code    Optional[proto.Code] // always there after HELLO
	Success Optional[bool]       // false, in the answer to AUTH

	Leader, Address string // with CodeRedirect
	RetryAfterMs    int64  // with proto.CodeThrottled
}

func (p *Error) fields(c *codec) {
	field(c, "message", &p.Message, text)
	optional(c, "code", &p.Code, text)
	c.omitZero()
	optional(c, "success", &p.Success, boolean)
	field(c, "leader", &p.Leader, text)
	field(c, "address", &p.Address, text)
	field(c, "retryAfterMs", &p.RetryAfterMs, signed)
}

// Welcome answers HELLO.
type Welcome struct {
	Version        int
	Node           string
	MaxMessageSize int
	IdleTimeoutMs  int64
	AuthRequired   bool
	Nodes          []Node
}

func (p *Welcome) fields(c *codec) {
	field(c, "version", &p.Version, signed)
	field(c, "node", &p.Node, text)
	field(c, "maxMessageSize", &p.MaxMessageSize, signed)
	field(c, "idleTimeoutMs", &p.IdleTimeoutMs, signed)
	field(c, "authRequired", &p.AuthRequired, boolean)
	list(c, "nodes", &p.Nodes, object)
}

// Declared answers DECLAREQUEUE. Mode is empty for a classic queue.
type Declared struct{ Queue, Mode string }

func (p *Declared) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	c.omitZero()
	field(c, "mode", &p.Mode, text)
}

// Published answers PUBLISH.
type Published struct {
	MessageID string
	Routed    int

	// These come after HELLO. Leader is set if the queue is led by another node.
	Duplicate Optional[bool]
	Leader    string
}

func (p *Published) fields(c *codec) {
	field(c, "messageId", &p.MessageID, text)
	field(c, "routed", &p.Routed, signed)
	c.omitZero()
	optional(c, "duplicate", &p.Duplicate, boolean)
	field(c, "leader", &p.Leader, text)
}

// Subscribed answers CONSUMESUBSCRIBE.
type Subscribed struct {
	Queue string // the delivery key

	// These are for a stream queue. Offset is where partition 0 starts. Positions,
	// after HELLO, has every partition's start.
	Mode      string
	Offset    Optional[int64]
	Positions []int64
}

func (p *Subscribed) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	c.omitZero()
	field(c, "mode", &p.Mode, text)
	optional(c, "offset", &p.Offset, signed)
	list(c, "positions", &p.Positions, signed)
}

// Settled answers ACK, NACK, TOUCH and ACKPUBLISH. It is not wrapped by Success.
type Settled struct {
	// Success is false if a tag's delivery was no longer in flight.
	Success bool
	// Applied answers a receipt, and every ACKPUBLISH.
	Applied    Optional[bool]
	MessageIDs []string
}

func (p *Settled) fields(c *codec) {
	field(c, "success", &p.Success, boolean)
	c.omitZero()
	optional(c, "applied", &p.Applied, boolean)
	list(c, "messageIds", &p.MessageIDs, text)
}

// Committed answers STREAMACK.
type Committed struct{ Offset int64 }

func (p *Committed) fields(c *codec) { field(c, "offset", &p.Offset, signed) }

// Located answers LOCATE. Partitions is zero for a classic queue.
type Located struct {
	Queue, Leader, Mode string
	Partitions          int
}

func (p *Located) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	field(c, "leader", &p.Leader, text)
	field(c, "mode", &p.Mode, text)
	field(c, "partitions", &p.Partitions, signed)
}

// Heartbeat answers HEARTBEAT. It is not wrapped by Success.
type Heartbeat struct{ TimestampMs int64 }

func (p *Heartbeat) fields(c *codec) { field(c, "timestamp", &p.TimestampMs, signed) }
