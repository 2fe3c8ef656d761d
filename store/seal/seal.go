// Package seal encrypts what is stored, with AES-256-GCM under keys that can be rotated.
//
// Invariants:
//   - A key's id follows from the key, so a wrong key is a missing one: ErrKey, never ErrForged.
//   - Each purpose and salt has a key of its own, and each sealing a random nonce, so
//     writing the same place twice is safe.
//   - A nil *Ring has no keys.
//
// It is not for import outside Flotilla, and may change in any release.
package seal

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
)

// Overhead is what Cipher.Seal adds: a nonce of 12 bytes before the text, and a tag of 16 after it.
const Overhead = 12 + 16

// SaltSize is the length of a salt.
const SaltSize = 16

const idSize = 4

var (
	// ErrKey means that the data may be whole, but its key was not given.
	ErrKey = errors.New("the key is missing or wrong")
	// ErrForged means that the key is right, and the data is not what was sealed.
	ErrForged = errors.New("it fails its authentication")
)

// KeyID names a key without giving it away. Zero stands for no encryption.
type KeyID uint32

func (id KeyID) String() string { return fmt.Sprintf("%08x", uint32(id)) }

// IDOf returns the id of a key, which must be a secret of high entropy.
func IDOf(key []byte) KeyID {
	return KeyID(max(binary.BigEndian.Uint32(derive(key, nil, "key id")), 1))
}

func derive(key, salt []byte, purpose string) []byte {
	derived, err := hkdf.Key(sha256.New, key, salt, "flotilla "+purpose, 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return derived
}

// Ring is a set of keys, of which one seals and all open. It is safe for concurrent use.
type Ring struct {
	current atomic.Uint32 // read for each record, so without the lock
	mu      sync.RWMutex
	keys    map[KeyID][]byte
}

// NewRing returns a ring that seals with the first key.
func NewRing(keys ...[]byte) *Ring {
	r := new(Ring)
	r.Rotate(keys...)
	return r
}

// Rotate has the ring seal with the first key, or with none. It forgets no key: what an
// earlier one has sealed may still be there.
func (r *Ring) Rotate(keys ...[]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := map[KeyID][]byte{}
	maps.Copy(all, r.keys)
	var current KeyID
	for _, key := range keys {
		id := IDOf(key)
		all[id], current = key, cmp.Or(current, id)
	}
	r.keys = all
	r.current.Store(uint32(current))
}

// Current returns the key that seals, or zero.
func (r *Ring) Current() KeyID {
	if r == nil {
		return 0
	}
	return KeyID(r.current.Load())
}

// Empty reports whether the ring has never had a key, so that nothing it can open is sealed.
func (r *Ring) Empty() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.keys) == 0
}

// Has reports whether the ring opens what is under a key. Zero needs none.
func (r *Ring) Has(id KeyID) bool { return id == 0 || r.key(id) != nil }

func (r *Ring) key(id KeyID) []byte {
	if r == nil {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.keys[id]
}

// Cipher fails with ErrKey. One cipher may seal up to 2^32 times.
func (r *Ring) Cipher(id KeyID, purpose string, salt [SaltSize]byte) (*Cipher, error) {
	key := r.key(id)
	if key == nil {
		return nil, fmt.Errorf("%w: it is encrypted with key %v, which is not among those given", ErrKey, id)
	}
	block, err := aes.NewCipher(derive(key, salt[:], purpose))
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Cipher{aead}, err
}

// Cipher seals the parts of one file. It is safe for concurrent use.
type Cipher struct{ aead cipher.AEAD }

// Seal appends the sealed text to dst, which may be text[:0]. Open needs the same context.
func (c *Cipher) Seal(dst, text, context []byte) []byte { return c.aead.Seal(dst, nil, text, context) }

// Open appends the text to dst, which may be sealed[:0]. It fails with ErrForged.
func (c *Cipher) Open(dst, sealed, context []byte) ([]byte, error) {
	text, err := c.aead.Open(dst, nil, sealed, context)
	if err != nil {
		return nil, ErrForged
	}
	return text, nil
}

// Box seals a value that stands alone: the key's id, little-endian, a salt, and the sealed text.
func (r *Ring) Box(purpose string, text []byte) ([]byte, error) {
	var salt [SaltSize]byte
	_, _ = rand.Read(salt[:]) // documented never to fail
	id := r.Current()
	c, err := r.Cipher(id, purpose, salt)
	if err != nil {
		return nil, err
	}
	return c.Seal(append(binary.LittleEndian.AppendUint32(nil, uint32(id)), salt[:]...), text, nil), nil
}

// Unbox opens what Box made. It fails with ErrKey or ErrForged.
func (r *Ring) Unbox(purpose string, box []byte) ([]byte, error) {
	if len(box) < idSize+SaltSize {
		return nil, ErrForged
	}
	c, err := r.Cipher(KeyOfBox(box), purpose, [SaltSize]byte(box[idSize:]))
	if err != nil {
		return nil, err
	}
	return c.Open(nil, box[idSize+SaltSize:], nil)
}

// KeyOfBox returns the key that a box names.
func KeyOfBox(box []byte) KeyID {
	if len(box) < idSize {
		return 0
	}
	return KeyID(binary.LittleEndian.Uint32(box))
}
