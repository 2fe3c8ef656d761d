package natswire

// Refusal is the text of an -ERR frame. Clients decide by the exact words
// whether to reconnect, carry on or give up.
type Refusal string

// The refusals.
const (
	UnknownOperation      Refusal = "Unknown Protocol Operation"
	PayloadTooLarge       Refusal = "Maximum Payload Violation"
	ControlLineTooLong    Refusal = "maximum control line exceeded"
	InvalidSubject        Refusal = "Invalid Subject"
	InvalidPublishSubject Refusal = "Invalid Publish Subject"
	InvalidProtocol       Refusal = "invalid client protocol"
	HeadersRequired       Refusal = "no responders requires headers support"
	HandshakeTimeout      Refusal = "Authentication Timeout"
	StaleConnection       Refusal = "Stale Connection"
	TooManyConnections    Refusal = "maximum connections exceeded"
	TooManySubscriptions  Refusal = "maximum subscriptions exceeded"
)

// Frame returns the -ERR frame.
func (r Refusal) Frame() []byte { return []byte("-ERR '" + r + "'\r\n") }

// Violation is a breach of the protocol that ends the connection.
type Violation struct {
	Refusal Refusal // for the client
	Cause   string  // for the log; it quotes none of the input
}

func (v *Violation) Error() string { return string(v.Refusal) + ": " + v.Cause }

func malformed(cause string) error { return &Violation{UnknownOperation, cause} }
