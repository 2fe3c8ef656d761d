package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"github.com/flotillamq/flotilla/proto"
)

// sealBytes is the length of a handle's HMAC.
const sealBytes = 16

var errBadHandle = proto.Errorf(proto.CodeBadHandle, "the receipt handle is not one that this queue gave out")

// leaseHandle is what a receipt handle says, under the seal of its queue.
type leaseHandle struct {
	Seq, Delivery uint64
	At            int64
}

func sealHandle(queue *proto.Assignment, h leaseHandle) string {
	b, _ := binary.Append(nil, binary.LittleEndian, h) // fails only for a type of no fixed size
	return base64.RawURLEncoding.EncodeToString(append(b, sealOf(queue, b)...))
}

func openHandle(queue *proto.Assignment, text string) (h leaseHandle, err error) {
	size := binary.Size(h)
	b, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(b) != size+sealBytes || !hmac.Equal(b[size:], sealOf(queue, b[:size])) {
		return h, errBadHandle
	}
	_, err = binary.Decode(b, binary.LittleEndian, &h)
	return h, err
}

// sealOf covers the stream's id, since a restore brings a queue's secret back, but not its deliveries' numbers.
func sealOf(queue *proto.Assignment, content []byte) []byte {
	mac := hmac.New(sha256.New, []byte(queue.Config.Leased().Secret))
	mac.Write(binary.LittleEndian.AppendUint64(nil, uint64(queue.ID)))
	mac.Write(content)
	return mac.Sum(nil)[:sealBytes]
}
