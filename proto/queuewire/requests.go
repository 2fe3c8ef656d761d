package queuewire

import "github.com/flotillamq/flotilla/proto"

// Hello is the payload of HELLO. Welcome answers it.
type Hello struct {
	Version int
	Client  string // for the log
}

func (p *Hello) fields(c *codec) {
	field(c, "version", &p.Version, signed)
	c.omitZero()
	field(c, "client", &p.Client, text)
}

// Auth is the payload of AUTH.
type Auth struct{ Username, Password string }

func (p *Auth) fields(c *codec) {
	field(c, "username", &p.Username, text)
	field(c, "password", &p.Password, text)
}

// DeclareQueue is the payload of DECLAREQUEUE. Declared answers it.
type DeclareQueue struct {
	Queue, Mode          string
	Durable, ExactlyOnce bool
	DeadLetterQueue      Optional[string]
	DefaultTTLMs         Optional[int32]

	StreamMaxLength, StreamPartitions Optional[int32]
	StreamMaxAgeMs                    Optional[int64]

	// These are Flotilla's, and need no HELLO.
	MaxDeliveries, DedupWindowMs, AckTimeoutMs, Capacity Optional[int64]
	Replicas                                             Optional[int32]
}

func (p *DeclareQueue) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	c.omitZero()
	field(c, "mode", &p.Mode, text)
	field(c, "durable", &p.Durable, boolean)
	field(c, "exactlyOnce", &p.ExactlyOnce, boolean)
	optional(c, "deadLetterQueue", &p.DeadLetterQueue, text)
	optional(c, "defaultTtlMs", &p.DefaultTTLMs, signed)
	optional(c, "streamMaxLengthMessages", &p.StreamMaxLength, signed)
	optional(c, "streamPartitionCount", &p.StreamPartitions, signed)
	optional(c, "streamMaxAgeMs", &p.StreamMaxAgeMs, signed)
	optional(c, "maxDeliveries", &p.MaxDeliveries, signed)
	optional(c, "dedupWindowMs", &p.DedupWindowMs, signed)
	optional(c, "ackTimeoutMs", &p.AckTimeoutMs, signed)
	optional(c, "capacity", &p.Capacity, signed)
	optional(c, "replicas", &p.Replicas, signed)
}

// Publish is the payload of PUBLISH. Published answers it.
type Publish struct {
	Queue, Exchange, RoutingKey string
	MessageID                   string // empty to have one made
	Body                        []byte
	TTLMs                       Optional[int32]
	Partition                   Optional[int32]
	PartitionKey                string
	Persistent                  bool // has no effect
	Redirect                    bool // after HELLO
	// Trace is Flotilla's, and needs no HELLO. It is not checked.
	Trace proto.TraceContext
}

func (p *Publish) fields(c *codec) {
	c.omitZero()
	field(c, "queue", &p.Queue, text)
	field(c, "exchange", &p.Exchange, text)
	field(c, "routingKey", &p.RoutingKey, text)
	field(c, "messageId", &p.MessageID, uuid)
	optional(c, "ttlMs", &p.TTLMs, signed)
	optional(c, "partition", &p.Partition, signed)
	field(c, "partitionKey", &p.PartitionKey, text)
	field(c, "persistent", &p.Persistent, boolean)
	field(c, "redirect", &p.Redirect, boolean)
	traceContext(c, &p.Trace)
	body(c, &p.Body)
}

// Subscribe is the payload of CONSUMESUBSCRIBE. Subscribed answers it.
type Subscribe struct {
	Queue, Group string
	Offset       Optional[int64]

	// These count after HELLO. Positions are by partition. Window is the deliveries
	// of a stream queue that may come before a CREDIT.
	Positions []Optional[int64]
	Window    Optional[int32]
	Redirect  bool
}

func (p *Subscribe) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	c.omitZero()
	field(c, "group", &p.Group, text)
	optional(c, "offset", &p.Offset, signed)
	list(c, "positions", &p.Positions, position)
	optional(c, "window", &p.Window, signed)
	field(c, "redirect", &p.Redirect, boolean)
}

// Target is the payload of UNSUBSCRIBE, and of LOCATE, which Located answers.
type Target struct{ Queue, Group string }

func (p *Target) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	c.omitZero()
	field(c, "group", &p.Group, text)
}

// Credit is the payload of CREDIT.
type Credit struct {
	Queue string
	Count int32
}

func (p *Credit) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	field(c, "count", &p.Count, signed)
}

// Ack is the payload of ACK and TOUCH. Settled answers it. A Receipt needs HELLO, and beats a tag.
type Ack struct {
	DeliveryTag uint64
	Receipt     string
}

func (p *Ack) fields(c *codec) {
	c.omitZero()
	field(c, "deliveryTag", &p.DeliveryTag, unsigned)
	field(c, "receipt", &p.Receipt, text)
}

// Nack is the payload of NACK. Settled answers it.
type Nack struct {
	Ack
	Requeue bool // true when absent, so set it before decoding
	Unread  bool // after HELLO
}

func (p *Nack) fields(c *codec) {
	field(c, "requeue", &p.Requeue, boolean)
	p.Ack.fields(c)
	field(c, "unread", &p.Unread, boolean)
}

// AckPublish is the payload of ACKPUBLISH. Settled answers it.
type AckPublish struct {
	Ack
	Messages []Publish
}

func (p *AckPublish) fields(c *codec) {
	p.Ack.fields(c)
	list(c, "messages", &p.Messages, object)
}

// StreamAck is the payload of STREAMACK. Partition and PartitionOffset, together, beat Offset.
type StreamAck struct {
	Queue, Group    string
	Offset          int64
	Partition       Optional[int32]
	PartitionOffset Optional[int64]
}

func (p *StreamAck) fields(c *codec) {
	field(c, "queue", &p.Queue, text)
	field(c, "offset", &p.Offset, signed)
	c.omitZero()
	field(c, "group", &p.Group, text)
	optional(c, "partition", &p.Partition, signed)
	optional(c, "partitionOffset", &p.PartitionOffset, signed)
}

// SetPrefetch is the payload of SETPREFETCH.
type SetPrefetch struct{ Prefetch int32 }

func (p *SetPrefetch) fields(c *codec) { field(c, "prefetch", &p.Prefetch, signed) }

// DeclareExchange is the payload of DECLAREEXCHANGE.
type DeclareExchange struct {
	Exchange string
	Type     string // empty for "direct"
	Durable  bool
}

func (p *DeclareExchange) fields(c *codec) {
	field(c, "exchange", &p.Exchange, text)
	c.omitZero()
	field(c, "type", &p.Type, text)
	field(c, "durable", &p.Durable, boolean)
}

// Binding is the payload of BINDQUEUE and UNBINDQUEUE.
type Binding struct{ Exchange, Queue, RoutingKey string }

func (p *Binding) fields(c *codec) {
	field(c, "exchange", &p.Exchange, text)
	field(c, "queue", &p.Queue, text)
	field(c, "routingKey", &p.RoutingKey, text)
}
