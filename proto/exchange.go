package proto

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bounds on exchanges, which are part of the semantics version.
const (
	// MaxExchanges and MaxBindings count over the whole cluster.
	MaxExchanges        = 10_000
	MaxBindings         = 100_000
	MaxExchangeBindings = 10_000
	MaxRoutingKeyBytes  = 1024
)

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

// RestoredExchange is one exchange of an archive.
type RestoredExchange struct {
	Tenant   string       `json:"tenant"`
	Name     string       `json:"name"`
	Kind     ExchangeKind `json:"type"`
	Bindings int          `json:"bindings"`
}

// ParseExchangeKind reads a kind in any case.
func ParseExchangeKind(text string) (ExchangeKind, error) {
	kind := ExchangeKind(strings.ToLower(text))
	return kind, kind.check()
}

func (k ExchangeKind) check() error {
	if k != Direct && k != Fanout && k != Topic {
		return Errorf(CodeBadRequest, "exchange type %.40q is not valid: it must be direct, fanout or topic", string(k))
	}
	return nil
}

// Validate checks the exchange and each of its bindings.
func (e *Exchange) Validate() error {
	err := cmp.Or(CheckQueueName("exchange", e.Name), e.Kind.check())
	for _, b := range e.Bindings {
		err = cmp.Or(err, b.Validate())
	}
	return err
}

// CheckKind checks that e would mean the same by a binding as an exchange of that kind.
func (e *Exchange) CheckKind(kind ExchangeKind) error {
	if e.Kind != kind {
		return Errorf(CodeConflict, "exchange %q exists as a %s exchange, and not as a %s one", e.Name, e.Kind, kind)
	}
	return nil
}

// Validate checks that an exchange could keep the binding.
func (b Binding) Validate() error {
	if !utf8.ValidString(b.Key) {
		return Errorf(CodeBadRequest, "a binding's routing key must be UTF-8")
	}
	return cmp.Or(CheckQueueName("queue", b.Queue), CheckRoutingKey(b.Key))
}

// CheckRoutingKey checks the key of a binding, or of a message.
func CheckRoutingKey(key string) error {
	if len(key) > MaxRoutingKeyBytes {
		return Errorf(CodeBadRequest, "the routing key has %d bytes, and the limit is %d", len(key), MaxRoutingKeyBytes)
	}
	return nil
}

// FoldRouting returns the form in which exchange names and routing keys are compared.
func FoldRouting(text string) string {
	// Some letters have two lower-case forms, such as the Greek sigma.
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}

// ExchangeNotFound is the error for an exchange that does not exist.
func ExchangeNotFound(name string) *Error {
	return Errorf(CodeExchangeNotFound, "exchange %.300q does not exist", name)
}
