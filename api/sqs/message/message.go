// Package message has SQS's rules for a message's content: what it may be, its size, its
// digests, and how its attributes are stored.
//
// Invariants:
//   - What Check accepts comes back from Read unchanged.
//   - What Read returns is fit for both protocols, whichever door stored it.
//
// It is not for import outside Flotilla, and may change in any release.
package message

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/api/sqs/wire"
)

const (
	// MaxBytes bounds the Size of a message, and of a batch.
	MaxBytes = 1 << 20
	// TraceAttribute is the only system attribute that can be sent.
	TraceAttribute = "AWSTraceHeader"

	maxAttributes = 10
	// maxTraceBytes is needed because a trace does not count towards the Size.
	maxTraceBytes = 4 << 10
)

// Attributes are a message's, by name.
type Attributes = map[string]wire.Attribute

// Size is what counts towards a queue's limit.
func Size(m *wire.Outgoing) int {
	size := len(m.MessageBody)
	for name, a := range m.MessageAttributes {
		size += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return size
}

// Check checks a message's body and attributes.
func Check(m *wire.Outgoing, maxBytes int) error {
	switch {
	case m.MessageBody == "":
		return wire.Missing("MessageBody")
	case Size(m) > maxBytes:
		return wire.InvalidParameterValue.Errorf("One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", maxBytes)
	case !wire.IsText(string(m.MessageBody)):
		return wire.InvalidMessageContents.Errorf("Invalid characters found in the message body. %s", allowedCharacters)
	case len(m.MessageAttributes) > maxAttributes:
		return wire.InvalidParameterValue.Errorf("Number of message attributes [%d] exceeds the allowed maximum [%d].", len(m.MessageAttributes), maxAttributes)
	}
	for name, a := range m.MessageAttributes {
		if err := checkAttribute(name, a); err != nil {
			return err
		}
	}
	for name, a := range m.MessageSystemAttributes {
		if name != TraceAttribute {
			return wire.InvalidParameterValue.Errorf("Message system attribute name %.300q is invalid: only %s can be sent.", name, TraceAttribute)
		}
		if a.DataType != stringType || len(a.BinaryValue) > 0 || !IsTrace(string(a.StringValue)) {
			return wire.InvalidParameterValue.Errorf("Message system attribute %s must be of type String, with 1 to %d bytes of text.", name, maxTraceBytes)
		}
	}
	return nil
}

// IsTrace reports whether text can be a message's TraceAttribute.
func IsTrace(text string) bool { return text != "" && len(text) <= maxTraceBytes && wire.IsText(text) }

// Digest returns the MD5 by which SDKs check a body.
func Digest(body []byte) string {
	sum := md5.Sum(body)
	return hex.EncodeToString(sum[:])
}

// DigestAttributes returns the MD5 by which SDKs check attributes. It is empty for none.
func DigestAttributes(attributes Attributes) string {
	if len(attributes) == 0 {
		return ""
	}
	const textTransport, binaryTransport = 1, 2
	var b []byte
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		a := attributes[name]
		b = appendSized(appendSized(b, name), a.DataType)
		if baseType(a) == binaryType {
			b = appendSized(append(b, binaryTransport), a.BinaryValue)
		} else {
			b = appendSized(append(b, textTransport), a.StringValue)
		}
	}
	return Digest(b)
}

func appendSized[T ~string | []byte](b []byte, value T) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(value))), value...)
}

// Select removes the attributes that none of a receive's patterns asks for.
func Select(attributes Attributes, patterns []string) {
	maps.DeleteFunc(attributes, func(name string, _ wire.Attribute) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, ".*")
			return pattern == "All" || pattern == "*" || pattern == name || isPrefix && strings.HasPrefix(name, prefix)
		})
	})
}
