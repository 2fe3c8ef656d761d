package proto

// Import is one step in copying a stream from another system, which may still be
// changing it. Any step may be repeated. The copy is Restoring until the last.
type Import struct {
	Step ImportStep `cbor:"1,keyasint"`
	// Origin tells the original from any other stream that has had its name.
	Origin string       `cbor:"2,keyasint"`
	Config StreamConfig `cbor:"3,keyasint"`
	// Tail is where the original ends.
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
