package natswire

import "strconv"

// LineEnd closes every control line and payload.
const LineEnd = "\r\n"

// The server's fixed frames.
const (
	Ping = "PING\r\n"
	Pong = "PONG\r\n"
	OK   = "+OK\r\n"
)

// AppendMsgLine appends the control line of a MSG, or of an HMSG if there is a
// header. The header, the body and LineEnd must follow it.
func AppendMsgLine(b []byte, subject, sid, reply string, headerLen, bodyLen int) []byte {
	if headerLen > 0 {
		b = append(b, 'H')
	}
	b = append(b, "MSG "...)
	b = append(append(b, subject...), ' ')
	b = append(append(b, sid...), ' ')
	if reply != "" {
		b = append(append(b, reply...), ' ')
	}
	if headerLen > 0 {
		b = append(strconv.AppendInt(b, int64(headerLen), 10), ' ')
	}
	return append(strconv.AppendInt(b, int64(headerLen+bodyLen), 10), LineEnd...)
}
