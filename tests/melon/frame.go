package melon

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
)

// Fields is a payload. In one that was received, numbers are json.Number.
type Fields map[string]any

// Frame is one that the server sent.
type Frame struct {
	Type   string
	CorrID uint64
	Fields
	Arrival int // counts the connection's frames
}

func (f Frame) String() string { return fmt.Sprintf("%s %d %.500s", f.Type, f.CorrID, f.JSON()) }

// With returns a copy that has more fields.
func (f Fields) With(more ...Fields) Fields {
	all := maps.Clone(f)
	for _, fields := range more {
		maps.Copy(all, fields)
	}
	return all
}

// JSON has the fields in alphabetical order.
func (f Fields) JSON() string {
	text, err := json.Marshal(f)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Text is empty unless the field is a string.
func (f Fields) Text(name string) string {
	text, _ := f[name].(string)
	return text
}

// Int is -1 unless the field is an integer.
func (f Fields) Int(name string) int64 {
	number, _ := f[name].(json.Number)
	n, err := strconv.ParseInt(string(number), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

// Body returns a delivery's body.
func (f Fields) Body() string {
	body, _ := base64.StdEncoding.DecodeString(f.Text("bodyBase64")) // a bad one matches no expectation
	return string(body)
}

// Tag returns the payload that settles a delivery by its tag.
func (f Fields) Tag() Fields { return Fields{"deliveryTag": f["deliveryTag"]} }

// Receipt returns the payload that settles a delivery by its receipt.
func (f Fields) Receipt() Fields { return Fields{"receipt": f["receipt"]} }

// Message returns the payload of a PUBLISH.
func Message(queue, body string, more ...Fields) Fields {
	return Fields{"queue": queue, "bodyBase64": []byte(body)}.With(more...)
}

// Encode returns a frame, with its length.
func Encode(kind string, corrID uint64, payload Fields) []byte {
	return Raw(fmt.Sprintf(`{"type":%q,"corrId":%d,"payload":%s}`, kind, corrID, payload.JSON()))
}

// Raw puts a length before any text.
func Raw(text string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)
}
