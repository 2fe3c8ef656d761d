package seal

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

// A stream is a header and chunks, as docs/backup-format.md specifies. Each chunk is
// sealed with the header, its number and whether it is the last, so none can be moved,
// dropped or added. Chained checksums show the same of accidents, without the key.
const (
	streamMagic   = "FLOTSEAL"
	streamVersion = 1
	streamPurpose = "stream"

	// The magic, the version, the key's id, the salt, and the length of the scope.
	fixedHeaderSize = len(streamMagic) + 4 + idSize + SaltSize + 1
	// A chunk's head is its sealed length with lastChunk, and its checksum.
	chunkHeadSize = 8
	lastChunk     = 1 << 31
	chunkSize     = 64 << 10
)

// ErrBroken means that a stream is not what was written.
var ErrBroken = errors.New("it is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// chain is what ties a stream's next chunk to all before it.
type chain struct {
	header []byte // without its checksum
	cipher *Cipher
	number uint64
	sum    uint32
}

func (c *chain) context(head []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(slices.Clip(c.header), c.number), head[:4]...)
}

func (c *chain) advance(head, sealed []byte) {
	c.number++
	c.sum = crc32.Update(crc32.Update(c.sum, castagnoli, head[:4]), castagnoli, sealed)
}

// Writer encrypts a stream. Without Close that is incomplete, and no Reader takes it.
// After an error it can simply be dropped.
type Writer struct {
	chain
	to        io.Writer
	text, out []byte
}

// NewWriter seals with the current key, and fails with ErrKey if there is none. It writes
// nothing yet. The scope is the caller's: it can be read without the key, but not changed.
func (r *Ring) NewWriter(to io.Writer, scope string) (*Writer, error) {
	if len(scope) > math.MaxUint8 {
		return nil, fmt.Errorf("a scope of %d bytes is over the limit of %d", len(scope), math.MaxUint8)
	}
	var salt [SaltSize]byte
	_, _ = rand.Read(salt[:]) // documented never to fail
	id, le := r.Current(), binary.LittleEndian
	c, err := r.Cipher(id, streamPurpose, salt)
	if err != nil {
		return nil, err
	}
	header := le.AppendUint32(le.AppendUint32([]byte(streamMagic), streamVersion), uint32(id))
	header = slices.Concat(header, salt[:], []byte{byte(len(scope))}, []byte(scope))
	sum := crc32.Checksum(header, castagnoli)
	return &Writer{chain: chain{header: header, cipher: c, sum: sum}, to: to, out: le.AppendUint32(slices.Clone(header), sum)}, nil
}

func (w *Writer) Write(b []byte) (written int, err error) {
	for written < len(b) {
		if len(w.text) == chunkSize {
			if err := w.flush(0); err != nil {
				return written, err
			}
		}
		n := min(len(b)-written, chunkSize-len(w.text))
		w.text, written = append(w.text, b[written:][:n]...), written+n
	}
	return written, nil
}

// Close completes the stream. It does not close the underlying writer.
func (w *Writer) Close() error { return w.flush(lastChunk) }

func (w *Writer) flush(flags uint32) error {
	le, start := binary.LittleEndian, len(w.out)
	w.out = le.AppendUint32(le.AppendUint32(w.out, uint32(len(w.text)+Overhead)|flags), 0)
	w.out = w.cipher.Seal(w.out, w.text, w.context(w.out[start:]))
	head, sealed := w.out[start:][:chunkHeadSize], w.out[start+chunkHeadSize:]
	w.advance(head, sealed)
	le.PutUint32(head[4:], w.sum)
	_, err := w.to.Write(w.out)
	w.text, w.out = w.text[:0], w.out[:0]
	return err
}

// Reader decrypts a stream. It returns only text that is authentic, and io.EOF only at
// the end that the Writer made. A fault is ErrBroken, unless the underlying reader has it.
type Reader struct {
	// Key and Scope are as the header says. The first text that is read vouches for them.
	Key   KeyID
	Scope string

	chain
	from         *bufio.Reader
	salt         [SaltSize]byte
	sealed, text []byte
	err          error
}

// IsStream reports whether a stream comes next. It consumes nothing.
func IsStream(from *bufio.Reader) (bool, error) {
	start, err := from.Peek(len(streamMagic))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(start) == streamMagic, err
}

// NewReader reads a stream's header. Call Unlock before Read.
func NewReader(from *bufio.Reader) (*Reader, error) {
	r, le := &Reader{from: from}, binary.LittleEndian
	fixed := make([]byte, fixedHeaderSize)
	if err := r.fill(fixed); err != nil {
		return nil, err
	}
	fields, scope := fixed[len(streamMagic):], int(fixed[fixedHeaderSize-1])
	if version := le.Uint32(fields); version != streamVersion {
		return nil, fmt.Errorf("%w, or from a newer release: its encryption is of version %d", ErrBroken, version)
	}
	rest := make([]byte, scope+4)
	if err := r.fill(rest); err != nil {
		return nil, err
	}
	r.header = slices.Concat(fixed, rest[:scope])
	if r.sum = crc32.Checksum(r.header, castagnoli); r.sum != le.Uint32(rest[scope:]) {
		return nil, fmt.Errorf("%w: its header fails its checksum", ErrBroken)
	}
	r.Key, r.salt, r.Scope = KeyID(le.Uint32(fields[4:])), [SaltSize]byte(fields[4+idSize:]), string(rest[:scope])
	return r, nil
}

// Unlock fails with ErrKey.
func (r *Reader) Unlock(keys *Ring) (err error) {
	r.cipher, err = keys.Cipher(r.Key, streamPurpose, r.salt)
	return err
}

func (r *Reader) Read(b []byte) (int, error) {
	for len(r.text) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.next()
	}
	n := copy(b, r.text)
	r.text = r.text[n:]
	return n, nil
}

// Check reads the rest of the stream. Without Unlock it finds any accident, but no forgery.
func (r *Reader) Check() error {
	_, err := io.Copy(io.Discard, r)
	return err
}

// next reads a chunk, and returns io.EOF with the last.
func (r *Reader) next() (err error) {
	var head [chunkHeadSize]byte
	if err := r.fill(head[:]); err != nil {
		return err
	}
	word := binary.LittleEndian.Uint32(head[:])
	length := int(word &^ lastChunk)
	if length > chunkSize+Overhead {
		return fmt.Errorf("%w: chunk %d claims %d bytes", ErrBroken, r.number+1, length)
	}
	r.sealed = slices.Grow(r.sealed[:0], length)[:length]
	if err := r.fill(r.sealed); err != nil {
		return err
	}
	context := r.context(head[:])
	if r.advance(head[:], r.sealed); r.sum != binary.LittleEndian.Uint32(head[4:]) {
		return fmt.Errorf("%w: chunk %d fails its checksum", ErrBroken, r.number)
	}
	if r.cipher != nil {
		if r.text, err = r.cipher.Open(r.sealed[:0], r.sealed, context); err != nil {
			return fmt.Errorf("%w: chunk %d fails its authentication", ErrBroken, r.number)
		}
	}
	if word&lastChunk == 0 {
		return nil
	}
	if _, err := r.from.Peek(1); err != nil {
		return err
	}
	return fmt.Errorf("%w: something follows its last chunk", ErrBroken)
}

// fill is io.ReadFull, but tells the end of the data from a connection that breaks off.
func (r *Reader) fill(b []byte) error {
	for len(b) > 0 {
		n, err := r.from.Read(b)
		switch b = b[n:]; {
		case len(b) == 0:
		case errors.Is(err, io.EOF):
			return fmt.Errorf("%w: it is cut short", ErrBroken)
		case err != nil:
			return err
		}
	}
	return nil
}
