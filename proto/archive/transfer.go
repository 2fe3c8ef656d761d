package archive

import (
	"io"

	"github.com/flotillamq/flotilla/proto"
)

// TransferService is the mesh connection on which a replica gives its stream to
// the node that is writing an archive. That node sends a Request, and the replica
// Replies: a Config, the parts, and Done; or at any point Err. Each is framed as
// an archive's records are.
const TransferService = "stream.backup"

// Request asks for a stream as of a log index, or any later one.
type Request struct {
	Stream proto.StreamID `cbor:"1,keyasint"`
	Index  uint64         `cbor:"2,keyasint"`
}

// Reply has exactly one field set.
type Reply struct {
	Err    *proto.Error        `cbor:"1,keyasint,omitempty"`
	Config *proto.StreamConfig `cbor:"2,keyasint,omitempty"`
	Part   *proto.Part         `cbor:"3,keyasint,omitempty"`
	Done   bool                `cbor:"4,keyasint,omitempty"`
}

// Send writes one message of a transfer.
func Send[T Request | Reply](w io.Writer, message T) error { return writeRecord(w, &message) }

// Receive reads one. An unknown field is an error, since a backup would lack it.
func Receive[T Request | Reply](r io.Reader) (message T, err error) {
	err = readRecord(r, &message)
	return message, err
}
