package natswire

import (
	"strconv"
	"strings"
)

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

	TLSRequired              Refusal = "Secure Connection - TLS Required"
	Unauthorized             Refusal = "Authorization Violation"
	Revoked                  Refusal = "User Authentication Revoked"
	Suspended                Refusal = "Account Authentication Expired"
	TooManyTenantConnections Refusal = "maximum account active connections exceeded"
)

// ForbiddenPublish refuses a message for its subject. Like the next two, it ends no connection.
func ForbiddenPublish(subject string) Refusal { return forbidden("Publish to " + quote(subject)) }

// ForbiddenReply refuses a message for its reply subject.
func ForbiddenReply(reply string) Refusal { return forbidden("Publish with Reply of " + quote(reply)) }

// ForbiddenSubscription refuses a SUB. Its queue may be empty.
func ForbiddenSubscription(pattern, queue string) Refusal {
	what := "Subscription to " + quote(pattern)
	if queue != "" {
		what += " using queue " + quote(queue)
	}
	return forbidden(what)
}

func forbidden(what string) Refusal { return Refusal("Permissions Violation for " + what) }

// quote leaves no single quote, which some clients take for the end of the text.
func quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), "'", `\x27`) }

// Frame returns the -ERR frame.
func (r Refusal) Frame() []byte { return []byte("-ERR '" + r + "'\r\n") }

// Violation is a breach of the protocol that ends the connection.
type Violation struct {
	Refusal Refusal // for the client
	Cause   string  // for the log; it quotes none of the input
}

func (v *Violation) Error() string { return string(v.Refusal) + ": " + v.Cause }

func malformed(cause string) error { return &Violation{UnknownOperation, cause} }
