package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/flotillamq/flotilla/proto"
)

// Reader reads an archive, and checks it as it goes. What it has returned is not
// to be trusted until it returns io.EOF.
type Reader struct {
	source source
	hash   hash.Hash
	in     io.Reader // decompressed, and hashed
	begun  bool
	audit  audit
	err    error
}

// source tells a failure to read from a fault in what was read.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(b []byte) (int, error) {
	n, err := s.Reader.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// NewReader reads nothing yet.
func NewReader(from io.Reader) *Reader {
	r := &Reader{source: source{Reader: from}, hash: sha256.New()}
	r.in = io.TeeReader(s2.NewReader(&r.source, s2.ReaderAllocBlock(4<<10)), r.hash)
	return r
}

// Check verifies a whole archive, and lists it.
func Check(from io.Reader) (*proto.Restored, error) {
	r := NewReader(from)
	for {
		if _, err := r.Next(); errors.Is(err, io.EOF) {
			return r.Listing(), nil
		} else if err != nil {
			return nil, err
		}
	}
}

// Listing describes the tenants, streams and exchanges so far, in order.
func (r *Reader) Listing() *proto.Restored {
	return &proto.Restored{
		Streams: append([]proto.RestoredStream{}, r.audit.streams...), Exchanges: slices.Clone(r.audit.exchanges), Tenants: slices.Clone(r.audit.tenants),
	}
}

// Next returns the next record, which is the caller's to keep. A fault in the
// archive is proto.CodeBadArchive. An error of the underlying reader is wrapped.
func (r *Reader) Next() (Record, error) {
	if r.err != nil {
		return Record{}, r.err
	}
	record, err := r.next()
	switch {
	case r.source.err != nil:
		r.err = fmt.Errorf("read the archive: %w", r.source.err)
	case err == nil:
		return record, nil
	case errors.Is(err, errEnd):
		r.err = io.EOF
	case errors.Is(err, s2.ErrCorrupt), errors.Is(err, s2.ErrCRC), errors.Is(err, s2.ErrUnsupported):
		r.err = proto.Errorf(proto.CodeBadArchive, "the archive is not usable: it is damaged, cut short or no Flotilla backup (%v)", err)
	default:
		r.err = proto.Errorf(proto.CodeBadArchive, "the archive is not usable: %v", err)
	}
	return Record{}, r.err
}

var errEnd = errors.New("the archive is complete")

func (r *Reader) next() (Record, error) {
	if !r.begun {
		r.begun = true
		if err := r.readPreamble(); err != nil {
			return Record{}, err
		}
	}
	var b body
	sum := r.hash.Sum(nil)
	if err := readRecord(r.in, &b); err != nil {
		return Record{}, err
	}
	if b.Trailer != nil && b.Record == (Record{}) {
		return Record{}, r.finish(b.Trailer, sum)
	}
	if b.Trailer != nil {
		return Record{}, errNotOneThing
	}
	return b.Record, r.audit.add(b.Record)
}

func (r *Reader) readPreamble() error {
	var preamble [len(magic) + 4]byte
	if err := readFull(r.in, preamble[:]); err != nil {
		return err
	}
	number, ours := bytes.CutPrefix(preamble[:], []byte(magic))
	if !ours {
		return errors.New("it is no Flotilla backup")
	}
	if v := binary.LittleEndian.Uint32(number); v != version {
		return fmt.Errorf("it is of version %d, and this release reads version %d", v, version)
	}
	return nil
}

func (r *Reader) finish(got *trailer, sum []byte) error {
	if err := r.audit.endStream(); err != nil {
		return err
	}
	if !bytes.Equal(proto.Encode(got), proto.Encode(r.audit.trailer(sum))) {
		return errors.New("its contents do not match its trailer")
	}
	switch _, err := io.ReadFull(r.in, make([]byte, 1)); {
	case errors.Is(err, io.EOF):
		return errEnd
	default:
		return errors.New("something follows its trailer")
	}
}
