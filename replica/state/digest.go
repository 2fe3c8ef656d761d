package state

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/flotillamq/flotilla/proto"
)

// Digest hashes the state and every message, as read back from the store.
func (m *Machine) Digest() (string, error) {
	m.store.ForgetReads()
	saved := m.Save()
	for _, s := range saved.Sessions {
		s.Results = nil // their errors are worded by whichever release applied the batch
	}
	hash := sha256.New()
	hash.Write(saved.Encode())
	hash.Write(proto.Encode(m.store.Totals()))
	var b []byte
	for ref := range m.store.Scan(0, nil) {
		stored, err := m.get(ref.Seq)
		if err != nil {
			return "", err
		}
		b = binary.LittleEndian.AppendUint64(b[:0], stored.Seq)
		b = binary.LittleEndian.AppendUint64(b, uint64(stored.Time))
		b = stored.Message.AppendTo(b)
		hash.Write(binary.LittleEndian.AppendUint64(b, uint64(len(b))))
	}
	return hex.EncodeToString(hash.Sum(nil)), m.store.Err()
}
