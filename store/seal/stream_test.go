package seal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

var streamKeys = NewRing([]byte("stream key"))

func sealStream(t testing.TB, text []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := streamKeys.NewWriter(&out, "scope")
	if err == nil {
		_, err = w.Write(text)
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// readStream only checks the stream if it is given no ring.
func readStream(from io.Reader, keys *Ring) ([]byte, error) {
	r, err := NewReader(bufio.NewReader(from))
	if err != nil {
		return nil, err
	}
	if keys == nil {
		return nil, r.Check()
	}
	if err := r.Unlock(keys); err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestStreamsOfAnyLength(t *testing.T) {
	for _, size := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 3 * chunkSize} {
		text := bytes.Repeat([]byte("marker-"), size/7+1)[:size]
		sealed := sealStream(t, text)
		if got, err := readStream(bytes.NewReader(sealed), streamKeys); err != nil || !bytes.Equal(got, text) || bytes.Contains(sealed, []byte("marker")) {
			t.Fatalf("%d bytes came back as %d, %v, or show", size, len(got), err)
		}
		if _, err := readStream(bytes.NewReader(sealed), nil); err != nil {
			t.Fatalf("without a key, the check of %d bytes gave %v", size, err)
		}
		if _, err := readStream(bytes.NewReader(sealed), NewRing([]byte("wrong"))); !errors.Is(err, ErrKey) || errors.Is(err, ErrBroken) {
			t.Fatalf("a wrong key gave %v", err)
		}
	}
}

func TestAccidentsToAStreamShowWithoutItsKey(t *testing.T) {
	sealed := sealStream(t, []byte("a short text"))
	spoilt := [][]byte{append(slices.Clone(sealed), 0)}
	for i := range sealed {
		flipped := slices.Clone(sealed)
		flipped[i] ^= 1 << (i % 8)
		spoilt = append(spoilt, flipped, sealed[:i])
	}
	for i, b := range spoilt {
		for _, keys := range []*Ring{nil, streamKeys} {
			if _, err := readStream(bytes.NewReader(b), keys); !errors.Is(err, ErrBroken) {
				t.Fatalf("fault %d gave %v", i, err)
			}
		}
	}
	brokenOff := io.MultiReader(bytes.NewReader(sealed[:50]), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := readStream(brokenOff, streamKeys); !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrBroken) {
		t.Fatalf("a failure to read gave %v", err)
	}
}

func TestEditedStreamFailsThoughItsChecksumsHold(t *testing.T) {
	const headerSize, span = fixedHeaderSize + len("scope"), chunkHeadSize + chunkSize + Overhead
	split := func(sealed []byte) ([]byte, [][]byte) {
		return sealed[:headerSize], slices.Collect(slices.Chunk(sealed[headerSize+4:], span))
	}
	join := func(header []byte, chunks ...[]byte) []byte {
		c := chain{sum: crc32.Checksum(header, castagnoli)}
		b := binary.LittleEndian.AppendUint32(slices.Clone(header), c.sum)
		for _, chunk := range chunks {
			c.advance(chunk, chunk[chunkHeadSize:])
			b = append(binary.LittleEndian.AppendUint32(append(b, chunk[:4]...), c.sum), chunk[chunkHeadSize:]...)
		}
		return b
	}
	text := make([]byte, 3*chunkSize)
	header, chunks := split(sealStream(t, text))
	_, others := split(sealStream(t, text))
	early := slices.Clone(chunks[1])
	early[3] |= lastChunk >> 24
	if _, err := readStream(bytes.NewReader(join(header, chunks...)), streamKeys); err != nil {
		t.Fatal(err)
	}
	for name, edited := range map[string][]byte{
		"reordered":     join(header, chunks[1], chunks[0], chunks[2]),
		"dropped":       join(header, chunks[0], chunks[2]),
		"cut short":     join(header, chunks[:2]...),
		"ended early":   join(header, chunks[0], early),
		"spliced":       join(header, chunks[0], others[1], chunks[2]),
		"another scope": join(bytes.Replace(header, []byte("scope"), []byte("other"), 1), chunks...),
	} {
		if _, err := readStream(bytes.NewReader(edited), streamKeys); !errors.Is(err, ErrBroken) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(sealStream(f, []byte("text")))
	f.Fuzz(func(t *testing.T, b []byte) {
		if text, err := readStream(bytes.NewReader(b), streamKeys); err == nil && string(text) != "text" {
			t.Fatalf("it gave %q, which was never sealed", text)
		}
	})
}
