package message

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// These fields of a message's header block are stored, so their form is permanent.
const (
	// attributeField comes once for each attribute, with its name, type and value between
	// spaces. Each is percent-encoded, apart from a binary value, which is base64.
	attributeField = "Sqs-Attribute"
	// traceField is percent-encoded.
	traceField = "Sqs-Trace"
)

// encodingAttribute is "base64" for a body that SQS could not carry as it is.
const encodingAttribute = "Flotilla.BodyEncoding"

// Header returns the header block that stores attributes and a trace. It is nil for neither.
func Header(attributes Attributes, trace string) []byte {
	if len(attributes) == 0 && trace == "" {
		return nil
	}
	context, attributes := splitTraceContext(attributes)
	var fields []natswire.Field
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		a := attributes[name]
		value := url.PathEscape(string(a.StringValue)) + base64.StdEncoding.EncodeToString(a.BinaryValue) // one is empty
		fields = append(fields, natswire.Field{Name: attributeField, Value: url.PathEscape(name) + " " + url.PathEscape(string(a.DataType)) + " " + value})
	}
	if trace != "" {
		fields = append(fields, natswire.Field{Name: traceField, Value: url.PathEscape(trace)})
	}
	return natswire.WithTraceContext(natswire.Extend(nil, fields...), context)
}

// splitTraceContext sets apart the attributes in which OpenTelemetry sends a trace, so that they are
// stored as every door's are. One that would not come back unchanged stays an ordinary attribute.
func splitTraceContext(attributes Attributes) (proto.TraceContext, Attributes) {
	text := func(name string) string {
		if a := attributes[name]; a.DataType == stringType {
			return string(a.StringValue)
		}
		return ""
	}
	context := proto.NewTraceContext(text(proto.TraceParentName), text(proto.TraceStateName))
	if context.Parent == "" {
		return context, attributes
	}
	others := maps.Clone(attributes)
	delete(others, proto.TraceParentName)
	if context.State != "" && context.State == text(proto.TraceStateName) {
		delete(others, proto.TraceStateName)
	} else {
		context.State = ""
	}
	return context, others
}

// Content is a stored message as a receiver sees it.
type Content struct {
	Body, Digest string
	Attributes   Attributes
	Trace        string
}

// Read undoes Header. Another door may have stored anything, so it skips the fields that
// Check would have refused, and encodes a body that is not text.
func Read(header, body []byte) Content {
	c := Content{Body: string(body)}
	for field, value := range natswire.Fields(header) {
		switch string(field) {
		case attributeField:
			if name, a := readAttribute(string(value)); len(c.Attributes) < maxAttributes && checkAttribute(name, a) == nil {
				c.add(name, a)
			}
		case traceField:
			if trace := unescape(string(value)); IsTrace(trace) {
				c.Trace = trace
			}
		}
	}
	context := natswire.TraceContext(header)
	c.addIfRoom(proto.TraceParentName, context.Parent)
	c.addIfRoom(proto.TraceStateName, context.State)
	if !wire.IsText(c.Body) {
		body = base64.StdEncoding.AppendEncode(nil, body)
		c.Body = string(body)
		c.add(encodingAttribute, wire.Attribute{DataType: stringType, StringValue: "base64"})
	}
	c.Digest = Digest(body)
	return c
}

func (c *Content) addIfRoom(name, text string) {
	if _, taken := c.Attributes[name]; text != "" && !taken && len(c.Attributes) < maxAttributes {
		c.add(name, wire.Attribute{DataType: stringType, StringValue: wire.Text(text)})
	}
}

func (c *Content) add(name string, a wire.Attribute) {
	if c.Attributes == nil {
		c.Attributes = Attributes{}
	}
	c.Attributes[name] = a
}

// readAttribute leaves empty what is malformed.
func readAttribute(field string) (name string, a wire.Attribute) {
	name, rest, _ := strings.Cut(field, " ")
	dataType, value, _ := strings.Cut(rest, " ")
	if a.DataType = wire.Text(unescape(dataType)); baseType(a) != binaryType {
		a.StringValue = wire.Text(unescape(value))
	} else if binary, err := base64.StdEncoding.DecodeString(value); err == nil {
		a.BinaryValue = binary
	}
	return unescape(name), a
}

func unescape(escaped string) string {
	text, _ := url.PathUnescape(escaped) // empty if it fails
	return text
}
