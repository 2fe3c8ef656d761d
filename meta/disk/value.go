package disk

import (
	"encoding/binary"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Every value, and the data of every log entry, is wrapped as:
//
//	checksum  uint32, little-endian: CRC-32C of the label and of what follows
//	version   uint8
//	payload   in version 2: a key id (uint32), a salt, and the sealed payload
//
// The label is not stored. It ties the value to its place: it is the key, or an
// entry's index and term (uint64, little-endian) and its type (uint8).
const (
	wrapPlain     = 1
	wrapEncrypted = 2
	checksumSize  = 4
	sealingSize   = 4 + seal.SaltSize
)

// valueFormat only names the cipher's purpose: Bolt's file has no header of ours.
var valueFormat = vfs.Format{Magic: "FLTMRAFT"}

func entryLabel(e *raft.Log) []byte {
	label := binary.LittleEndian.AppendUint64(nil, e.Index)
	label = binary.LittleEndian.AppendUint64(label, e.Term)
	return append(label, byte(e.Type))
}

// unlock sets how values are wrapped. It fails with seal.ErrKey.
func (d *database) unlock(sealing vfs.Header) error {
	cipher, err := valueFormat.With(d.keys).Cipher(d.path, sealing)
	if err == nil {
		d.sealing, d.cipher = sealing, cipher
	}
	return err
}

func (d *database) wrap(label, payload []byte) []byte {
	b := make([]byte, checksumSize, checksumSize+1+sealingSize+seal.Overhead+len(payload))
	if d.cipher == nil {
		b = append(append(b, wrapPlain), payload...)
	} else {
		b = binary.LittleEndian.AppendUint32(append(b, wrapEncrypted), uint32(d.sealing.Key))
		b = d.cipher.Seal(append(b, d.sealing.Salt[:]...), payload, label)
	}
	binary.LittleEndian.PutUint32(b, checksum(label, b[checksumSize:]))
	return b
}

func (d *database) unwrap(what string, label, b []byte) ([]byte, error) {
	if len(b) <= checksumSize || binary.LittleEndian.Uint32(b) != checksum(label, b[checksumSize:]) {
		return nil, vfs.Damaged(d.path, "%s fails its checksum", what)
	}
	switch version, payload := b[checksumSize], b[checksumSize+1:]; {
	case version == wrapEncrypted:
		return d.decrypt(what, label, payload)
	case version != wrapPlain:
		return nil, fmt.Errorf("%s was %w: %s has version %d", d.path, proto.ErrNewerFormat, what, version)
	case d.cipher != nil:
		return nil, vfs.Damaged(d.path, "%s is not encrypted, though others are", what)
	default:
		d.plain = true
		return payload, nil
	}
}

// decrypt learns the database's key from the first value that it meets.
func (d *database) decrypt(what string, label, b []byte) ([]byte, error) {
	if len(b) < sealingSize || binary.LittleEndian.Uint32(b) == 0 {
		return nil, vfs.Damaged(d.path, "%s names no key", what)
	}
	if d.cipher == nil {
		if err := d.unlock(vfs.Header{Key: seal.KeyID(binary.LittleEndian.Uint32(b)), Salt: vfs.Salt(b[4:])}); err != nil {
			return nil, err
		}
	}
	if d.plain {
		return nil, vfs.Damaged(d.path, "%s is encrypted, though others are not", what)
	}
	payload, err := d.cipher.Open(nil, b[sealingSize:], label)
	if err != nil {
		return nil, vfs.Damaged(d.path, "%s fails its authentication", what)
	}
	return payload, nil
}

func checksum(label, body []byte) uint32 { return vfs.Checksum(vfs.Checksum(0, label), body) }
