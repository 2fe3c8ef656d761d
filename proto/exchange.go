package proto

// ExchangeKind says how an exchange compares a routing key with its bindings.
type ExchangeKind string

// The kinds of exchange.
const (
	Direct ExchangeKind = "direct" // the whole key
	Fanout ExchangeKind = "fanout" // not at all
	Topic  ExchangeKind = "topic"  // word by word: * matches one, and # any number
)

// Exchange routes messages to queues. The case of its name and of keys does not count.
// Once shared, it is immutable.
type Exchange struct {
	Name string       `json:"name"`
	Kind ExchangeKind `json:"kind"`
	// Durable is only kept for the client to read back: every exchange lasts.
	Durable  bool      `json:"durable,omitempty"`
	Bindings []Binding `json:"bindings,omitempty"`
}

// Binding sends an exchange's messages that match Key to a queue, which need not exist.
type Binding struct {
	Queue string `json:"queue"`
	Key   string `json:"key,omitempty"`
}
