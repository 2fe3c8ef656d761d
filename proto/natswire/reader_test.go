package natswire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const testMaxPayload = 2000

func describe(f *Frame) string {
	switch f.Op {
	case OpPub:
		return fmt.Sprintf("pub %q %q %q %q", f.Subject, f.Reply, f.Header, f.Body)
	case OpSub:
		return fmt.Sprintf("sub %q %q %q", f.Subject, f.Queue, f.SID)
	case OpUnsub:
		return fmt.Sprintf("unsub %q %d", f.SID, f.Max)
	case OpConnect:
		return fmt.Sprintf("connect %q", f.Body)
	}
	return map[Op]string{OpPing: "ping", OpPong: "pong"}[f.Op]
}

// ledger is a Lender that counts.
type ledger struct{ lent, filled int }

func (l *ledger) Borrow(size int) ([]byte, error) {
	l.lent += size
	return make([]byte, size), nil
}

func (l *ledger) Filled()              { l.filled++ }
func (l *ledger) Return(buffer []byte) { l.lent -= len(buffer) }

// transcript lists the frames in source, and then the refusal, if there is one.
func transcript(source io.Reader) (lines []string) {
	r := NewReader(source, new(ledger), testMaxPayload)
	for {
		f, err := r.Next()
		if violation, ok := errors.AsType[*Violation](err); ok {
			return append(lines, string(violation.Refusal))
		}
		switch {
		case err == nil:
			lines = append(lines, describe(f))
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return lines
		}
	}
}

// stutter yields size bytes at a time, with a timeout between them.
type stutter struct {
	rest   []byte
	size   int
	paused bool
}

func (s *stutter) Read(b []byte) (int, error) {
	if s.paused = !s.paused; s.paused {
		return 0, os.ErrDeadlineExceeded
	}
	if len(s.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(b, s.rest[:min(s.size, len(s.rest))])
	s.rest = s.rest[n:]
	return n, nil
}

var (
	unknown     = string(UnknownOperation)
	largestBody = strings.Repeat("x", testMaxPayload)
	longSubject = strings.Repeat("s", MaxControlLine-len("SUB  1\r\n"))
)

var readerCases = []struct {
	name, input string
	want        []string
}{
	{"handshake", "CONNECT {\"a\": 1} \r\nPING\r\nPONG\r\n", []string{`connect "{\"a\": 1}"`, "ping", "pong"}},
	{"connect without a space", "CONNECT{}\r\n", []string{`connect "{}"`}},
	{"publish", "PUB a.b 2\r\nhi\r\n", []string{`pub "a.b" "" "" "hi"`}},
	{"empty request", "PUB a r 0\r\n\r\n", []string{`pub "a" "r" "" ""`}},
	{"frames inside a body", "PUB a 6\r\nPING\r\n\r\n", []string{`pub "a" "" "" "PING\r\n"`}},
	{"header", "HPUB a r 18 19\r\nNATS/1.0\r\nK: v\r\n\r\nx\r\n", []string{`pub "a" "r" "NATS/1.0\r\nK: v\r\n\r\n" "x"`}},
	{"header of no bytes", "HPUB a 0 1\r\nx\r\n", []string{`pub "a" "" "" "x"`}},
	{"subscriptions", "SUB a.* 1\r\nSUB a q 2\r\nUNSUB 1\r\nUNSUB 2 5\r\n",
		[]string{`sub "a.*" "" "1"`, `sub "a" "q" "2"`, `unsub "1" 0`, `unsub "2" 5`}},
	{"case, tabs and a bare line feed", "sub\ta  \t1\nPiNg\n", []string{`sub "a" "" "1"`, "ping"}},
	{"largest payload", "PUB a 2000\r\n" + largestBody + "\r\n", []string{`pub "a" "" "" "` + largestBody + `"`}},
	{"longest line", "SUB " + longSubject + " 1\r\n", []string{`sub "` + longSubject + `" "" "1"`}},
	{"cut short", "PING\r\nPUB a 5\r\nhi", []string{"ping"}},

	{"payload over the limit", "PUB a 2001\r\n", []string{string(PayloadTooLarge)}},
	{"size that would wrap to 1", "PUB a 18446744073709551617\r\nx\r\n", []string{string(PayloadTooLarge)}},
	{"line over the limit", "SUB s" + longSubject + " 1\r\n", []string{string(ControlLineTooLong)}},
	{"unknown verb", "PING\r\nPUBLISH a 0\r\n\r\n", []string{"ping", unknown}},
	{"a TLS greeting", "\x16\x03\x01\x02\x00\x01\x00\x01\xfc", []string{unknown}},
	{"empty line", "\r\n", []string{unknown}},
	{"no size", "PUB a\r\n", []string{unknown}},
	{"negative size", "PUB a -1\r\n", []string{unknown}},
	{"too many arguments", "HPUB a b c 0 0\r\n\r\n", []string{unknown}},
	{"body longer than declared", "PUB a 1\r\nxy\r\n", []string{unknown}},
	{"header longer than the total", "HPUB a 12 11\r\n", []string{unknown}},
	{"header of another kind", "HPUB a 12 12\r\nHTTP/1.0\r\n\r\n\r\n", []string{unknown}},
	{"header without its end", "HPUB a 10 10\r\nNATS/1.0\r\n\r\n", []string{unknown}},
	{"no sid", "SUB a\r\n", []string{unknown}},
	{"bad count", "UNSUB 1 x\r\n", []string{unknown}},
}

func TestReader(t *testing.T) {
	for _, c := range readerCases {
		t.Run(c.name, func(t *testing.T) {
			for how, source := range map[string]io.Reader{
				"whole":        iotest.DataErrReader(strings.NewReader(c.input)),
				"byte by byte": &stutter{rest: []byte(c.input), size: 1},
			} {
				if got := transcript(source); !slices.Equal(got, c.want) {
					t.Errorf("read %s: got %q, want %q", how, got, c.want)
				}
			}
		})
	}
}

func TestLargeFramesBorrowAndTheBufferShrinksAfterThem(t *testing.T) {
	const pings = 100
	sizes := []int{maxBuffer - 15, maxBuffer - 14, 1 << 20, 1 << 20, 5, maxBuffer} // the first just fits
	var large strings.Builder
	for i, size := range sizes {
		fmt.Fprintf(&large, "PUB a %d\r\n%s\r\n", size, bytes.Repeat([]byte{byte(i)}, size))
	}
	small := iotest.OneByteReader(strings.NewReader(strings.Repeat(Ping, pings)))
	var lender ledger
	r := NewReader(io.MultiReader(strings.NewReader(large.String()), small), &lender, 1<<20)
	for i, size := range sizes {
		if f, err := r.Next(); err != nil || !bytes.Equal(f.Body, bytes.Repeat([]byte{byte(i)}, size)) {
			t.Fatalf("frame %d did not come whole: %v", i, err)
		}
		if lender.lent > size+MaxControlLine {
			t.Fatalf("%d bytes are borrowed for a frame of %d", lender.lent, size)
		}
	}
	for range pings {
		if f, err := r.Next(); err != nil || f.Op != OpPing {
			t.Fatalf("got %v, %v", f, err)
		}
	}
	if len(r.buf) != minBuffer || lender != (ledger{filled: 4}) {
		t.Errorf("the buffer still has %d bytes, and the lender %+v", len(r.buf), lender)
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	const frame = "HPUB a.b r 18 19\r\nNATS/1.0\r\nK: v\r\n\r\nx\r\n"
	r := NewReader(strings.NewReader(strings.Repeat(frame, 2000)), new(ledger), testMaxPayload)
	allocations := testing.AllocsPerRun(1000, func() {
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each frame", allocations)
	}
}

// FuzzReader checks that no input panics, and that how it arrives never matters.
func FuzzReader(f *testing.F) {
	for _, c := range readerCases {
		f.Add([]byte(c.input), uint8(3))
	}
	f.Fuzz(func(t *testing.T, input []byte, step uint8) {
		whole := transcript(bytes.NewReader(input))
		if split := transcript(&stutter{rest: input, size: int(step) + 1}); !slices.Equal(whole, split) {
			t.Errorf("whole: %q\nsplit: %q", whole, split)
		}
	})
}

func FuzzParseConnect(f *testing.F) {
	f.Add([]byte(`{"name":"n","protocol":1,"headers":true,"no_responders":true,"other":[{}]}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, body []byte) {
		c, err := ParseConnect(body)
		if _, refused := errors.AsType[*Violation](err); refused == (c != nil) || c != nil && c.NoResponders && !c.Headers {
			t.Errorf("got %+v and %v", c, err)
		}
	})
}

func BenchmarkReadPublish(b *testing.B) {
	frames := strings.Repeat("PUB orders.new _INBOX.4Bs9xQ.1 128\r\n"+strings.Repeat("x", 128)+"\r\n", 1000)
	source := strings.NewReader(frames)
	r, read := NewReader(source, new(ledger), testMaxPayload), 0
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Next(); err != nil {
			b.Fatal(err)
		}
		if read++; read%1000 == 0 {
			source.Reset(frames)
		}
	}
}
