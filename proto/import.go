package proto

import "github.com/cespare/xxhash/v2"

// Import is one step in copying a stream from another system, which may still be
// changing it. Any step may be repeated. The copy is Restoring until the last.
type Import struct {
	Step ImportStep `cbor:"1,keyasint"`
	// Origin tells the original from any other stream that has had its name.
	Origin string       `cbor:"2,keyasint"`
	Config StreamConfig `cbor:"3,keyasint"`
	// Tail is where the original ends. Its Time is not read.
	Tail Tail `cbor:"4,keyasint,omitzero"`
	// Replicas is as in RestoreOptions.
	Replicas int `cbor:"5,keyasint,omitempty"`
	// Consumers are checked by ImportPlan, and put by ImportFinish.
	Consumers []ConsumerPosition `cbor:"6,keyasint,omitempty"`
	// Replace lets ImportBegin delete a copy that is CopyForeign.
	Replace bool `cbor:"7,keyasint,omitempty"`

	// Part is for ImportLoad: Messages, a Tail or Gone. After is the sequence that the
	// copy must have reached, so that nothing is left out.
	Part  *Part  `cbor:"8,keyasint,omitempty"`
	After uint64 `cbor:"9,keyasint,omitempty"`

	// Witness is the original's newest message that a closed copy has reached. For
	// ImportPlan and ImportBegin, a copy that does not hold it is CopyForeign.
	Witness Witness `cbor:"10,keyasint,omitzero"`
	// Unread names the Consumers that ImportFinish starts by their policies, as if
	// they were new, and not at their positions.
	Unread []string `cbor:"11,keyasint,omitempty"`
}

// Witness tells a message from any other that has had its sequence.
type Witness struct {
	Seq    uint64 `cbor:"1,keyasint"`
	Time   int64  `cbor:"2,keyasint"`
	Digest uint64 `cbor:"3,keyasint"`
}

// WitnessOf describes a message of an original.
func WitnessOf(m *Stored) Witness {
	return Witness{Seq: m.Seq, Time: m.Time, Digest: xxhash.Sum64String(m.Message.Subject) ^ xxhash.Sum64(m.Message.Body)}
}

// CopiedAs reports whether m is the message's copy. That may have the later time,
// since an import raises a time that goes backwards.
func (w Witness) CopiedAs(m *Stored) bool {
	copied := WitnessOf(m)
	return copied.Seq == w.Seq && copied.Time >= w.Time && copied.Digest == w.Digest
}

// ImportMarker starts the RestoreMarker of a closed copy. Its Origin follows.
const ImportMarker = "import "

// Imported is the original of a copy, as it was when the copy opened.
type Imported struct {
	Origin  string `json:"origin"`
	LastSeq uint64 `json:"last_seq"`
}

// ImportStep says what an Import does.
type ImportStep string

// The steps, in order.
const (
	ImportPlan   ImportStep = "plan"   // changes nothing, and refuses what a later step would
	ImportBegin  ImportStep = "begin"  // makes the copy, or takes it up again
	ImportLoad   ImportStep = "load"   // changes its messages
	ImportFinish ImportStep = "finish" // gives it its consumers, and opens it
)

// CopyStage says what a cluster has under the name of a stream that is to be imported.
type CopyStage string

// The stages.
const (
	CopyAbsent  CopyStage = "absent"
	CopyForeign CopyStage = "foreign" // unfinished, and of something else
	CopyClosed  CopyStage = "closed"
	CopyOpen    CopyStage = "open"
)

// ImportState is the copy after a step.
type ImportState struct {
	Stage    CopyStage `json:"stage"`
	Replicas int       `json:"replicas"`
	Messages uint64    `json:"messages"`
	LastSeq  uint64    `json:"last_seq"`
}
