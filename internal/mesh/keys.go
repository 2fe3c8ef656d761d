package mesh

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"slices"
)

const proofBytes = sha256.Size

// keyring is what a node derives from its cluster keys. It proves and seals
// with the first, and accepts them all. It is immutable.
type keyring struct {
	proofs  [][]byte
	packets []cipher.AEAD
}

// SetKeys replaces Config.Keys. Every link is proved again, and stays up if a
// new handshake would succeed. Any other is closed within doubtTicks.
func (m *Mesh) SetKeys(keys ...string) error {
	ring, err := newKeyring(keys)
	if err == nil {
		m.keys.Store(ring)
	}
	return err
}

func newKeyring(keys []string) (*keyring, error) {
	if len(keys) == 0 || slices.Contains(keys, "") {
		return nil, errors.New("a cluster key is missing or empty")
	}
	ring := new(keyring)
	for _, key := range keys {
		block, err := aes.NewCipher(deriveKey(key, "gossip"))
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		ring.proofs = append(ring.proofs, deriveKey(key, "handshake"))
		ring.packets = append(ring.packets, aead)
	}
	return ring, nil
}

// deriveKey gives each use of a cluster key a key of its own.
func deriveKey(clusterKey, use string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(clusterKey), nil, "flotilla mesh "+use, sha256.Size)
	if err != nil {
		panic(err) // only for an output length that the hash cannot supply
	}
	return key
}

func mac(key []byte, parts ...[]byte) []byte {
	h := hmac.New(sha256.New, key)
	for _, p := range parts {
		h.Write(p)
	}
	return h.Sum(nil)
}

// evidence is a peer's proof, with the claim that it must be the proof of.
type evidence struct{ claim, proof []byte }

func (r *keyring) prove(claim []byte) []byte { return mac(r.proofs[0], claim) }

func (r *keyring) accepts(e *evidence) bool {
	return slices.ContainsFunc(r.proofs, func(key []byte) bool { return hmac.Equal(e.proof, mac(key, e.claim)) })
}

func (r *keyring) sealPacket(packet []byte) []byte { return r.packets[0].Seal(nil, nil, packet, nil) }

func (r *keyring) openPacket(sealed []byte) (packet []byte, ok bool) {
	for _, aead := range r.packets {
		if packet, err := aead.Open(nil, nil, sealed, nil); err == nil {
			return packet, true
		}
	}
	return nil, false
}
