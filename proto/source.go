package proto

import (
	"encoding/hex"

	"github.com/cespare/xxhash/v2"
)

// Transform maps the subjects that match Source, as subject.NewMapping describes.
type Transform struct {
	Source string `json:"source,omitempty"`
	Dest   string `json:"dest,omitempty"`
}

// Republish has each stored message that matches sent on as a core message.
type Republish struct {
	Transform
	HeadersOnly bool `json:"headers_only,omitempty"`
}

// Source is another stream of the tenant, whose messages a stream copies.
type Source struct {
	Stream    string `json:"stream"`
	StartSeq  uint64 `json:"start_seq,omitempty"`
	StartTime int64  `json:"start_time,omitempty"`
	// At most one of Filter and Transforms is set. Each transform's Source is a filter.
	Filter     string      `json:"filter,omitempty"`
	Transforms []Transform `json:"transforms,omitempty"`
}

// Key names the source within its stream. It stays the same when only the start changes.
func (s Source) Key() string {
	s.StartSeq, s.StartTime = 0, 0
	digest := xxhash.New()
	_, _ = digest.Write(Encode(s)) // it cannot fail
	return hex.EncodeToString(digest.Sum(nil))
}

// SourceState is how far a stream has copied one source.
type SourceState struct {
	Key string `json:"key"`
	// Origin is the stream that Seq counts in. It is zero before the first copy, and
	// after a restore, and then stands for whichever has the source's name.
	Origin StreamID `json:"origin,omitempty"`
	Seq    uint64   `json:"seq,omitempty"` // the last one copied
	Lag    uint64   `json:"lag,omitempty"`
	// Contact is when the source was last known to work. Problem is why it now does not.
	Contact int64  `json:"contact,omitempty"`
	Problem *Error `json:"problem,omitempty"`
}

// Ingest stores copies from a source, in order, until one is refused. Those that
// the stream has are passed over. With none, it only reports on the source.
type Ingest struct {
	Source string   `cbor:"1,keyasint"` // its Key
	Origin StreamID `cbor:"2,keyasint,omitempty"`
	// After is the sequence of the copy that these follow, or zero for the first from
	// Origin. If the stream has not got that far, they are refused with CodeConflict.
	After   uint64 `cbor:"3,keyasint,omitempty"`
	Copies  []Copy `cbor:"4,keyasint,omitempty"`
	Lag     uint64 `cbor:"5,keyasint,omitempty"`
	Problem *Error `cbor:"6,keyasint,omitempty"`
}

// Copy is a source's message, with its place there. A mirror keeps that place.
type Copy struct {
	Seq     uint64  `cbor:"1,keyasint"`
	Time    int64   `cbor:"2,keyasint"`
	Publish Publish `cbor:"3,keyasint"`
}
