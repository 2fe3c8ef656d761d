package vfs_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

func FuzzUnseal(f *testing.F) {
	f.Add(format.Seal([]byte("payload")))
	f.Add(format.AppendHeader(nil, vfs.Salt{1}))
	f.Fuzz(func(t *testing.T, input []byte) {
		const headerSum = vfs.HeaderSize - 4
		b, end := bytes.Clone(input), len(input)-4
		if len(b) >= vfs.HeaderSize {
			binary.LittleEndian.PutUint32(b[headerSum:], vfs.Checksum(0, b[:headerSum]))
		}
		if end >= vfs.HeaderSize {
			binary.LittleEndian.PutUint32(b[end:], vfs.Checksum(vfs.Checksum(0, b[:headerSum]), b[vfs.HeaderSize:end]))
		}
		payload, err := format.Unseal("f", b)
		if err == nil && !bytes.Equal(payload, b[vfs.HeaderSize:end]) {
			t.Fatalf("the payload of %x is %x", b, payload)
		}
		if err != nil && errors.Is(err, vfs.ErrDamaged) == errors.Is(err, proto.ErrNewerFormat) {
			t.Fatalf("%v must be either damage or a newer format", err)
		}
	})
}
