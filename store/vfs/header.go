package vfs

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
)

// HeaderSize is the length of the header that every file starts with:
//
//	 0  magic    8 bytes
//	 8  version  uint16, little-endian like every number on disk
//	10  codec    uint8   reserved, zero
//	11  cipher   uint8   0 for none, 1 for that of package seal
//	12  key id   uint32  zero without a cipher
//	16  salt     16 bytes
//	32  unused   12 bytes, zero
//	44  CRC-32C of the 44 bytes before it
const HeaderSize = 48

const (
	checksumSize = 4
	cipherAESGCM = 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues a CRC-32C from seed.
func Checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, castagnoli, data)
}

// Format is a kind of file, and the newest version of it that we know.
type Format struct {
	Magic   string // 8 bytes
	Version uint16
	keys    *seal.Ring
}

// With returns the format as it is under a ring: Seal and Write encrypt with the
// current key, if there is one, and files under any of its keys can be read.
func (f Format) With(keys *seal.Ring) Format {
	f.keys = keys
	return f
}

// Salt is a value that a format may mix into its checksums or its cipher.
type Salt [seal.SaltSize]byte

// Header is what tells two files of one format apart.
type Header struct {
	Key  seal.KeyID // zero for a file that is not encrypted
	Salt Salt
}

// NewHeader returns a header with the current key and a random salt.
func (f Format) NewHeader() Header {
	h := Header{Key: f.keys.Current()}
	_, _ = rand.Read(h.Salt[:]) // documented never to fail
	return h
}

// AppendHeader appends the header of a file that is not encrypted.
func (f Format) AppendHeader(b []byte, salt Salt) []byte {
	return f.EncodeHeader(b, Header{Salt: salt})
}

// EncodeHeader appends a file header to b.
func (f Format) EncodeHeader(b []byte, header Header) []byte {
	var h [HeaderSize]byte
	copy(h[:8], f.Magic)
	binary.LittleEndian.PutUint16(h[8:], f.Version)
	if header.Key != 0 {
		h[11] = cipherAESGCM
		binary.LittleEndian.PutUint32(h[12:], uint32(header.Key))
	}
	copy(h[16:], header.Salt[:])
	binary.LittleEndian.PutUint32(h[44:], Checksum(0, h[:44]))
	return append(b, h[:]...)
}

// DecodeHeader checks the header at the start of b, which was read from path. It
// needs no key. A file from a newer release is proto.ErrNewerFormat, and never ErrDamaged.
func (f Format) DecodeHeader(path string, b []byte) (Header, error) {
	switch {
	case len(b) < HeaderSize:
		return Header{}, Damaged(path, "it ends inside its header")
	case !intactHeader(b):
		return Header{}, Damaged(path, "its header fails its checksum")
	case string(b[:8]) != f.Magic:
		return Header{}, Damaged(path, "it starts with %q, not %q", b[:8], f.Magic)
	}
	if version := binary.LittleEndian.Uint16(b[8:]); version > f.Version {
		return Header{}, fmt.Errorf("%s was %w: format version %d", path, proto.ErrNewerFormat, version)
	}
	codec, cipher, key := b[10], b[11], KeyIn(b)
	if codec != 0 || cipher > cipherAESGCM || (cipher == 0) != (key == 0) {
		return Header{}, fmt.Errorf("%s was %w: codec %d, cipher %d, key id %v", path, proto.ErrNewerFormat, codec, cipher, key)
	}
	if unused := [12]byte(b[32:44]); unused != [12]byte{} {
		return Header{}, fmt.Errorf("%s was %w: header bytes 32 to 43 are %x", path, proto.ErrNewerFormat, unused)
	}
	return Header{Key: key, Salt: Salt(b[16:32])}, nil
}

func intactHeader(b []byte) bool { return binary.LittleEndian.Uint32(b[44:]) == Checksum(0, b[:44]) }

// KeyIn returns the key that an intact header names.
func KeyIn(header []byte) seal.KeyID { return seal.KeyID(binary.LittleEndian.Uint32(header[12:])) }

// ParseHeader is DecodeHeader, and fails as Cipher does for a key that is not there.
func (f Format) ParseHeader(path string, b []byte) (Salt, error) {
	h, err := f.DecodeHeader(path, b)
	if err == nil {
		_, err = f.Cipher(path, h)
	}
	return h.Salt, err
}

// Cipher derives the cipher of one file, or returns nil if that is not encrypted.
// A key that is not in the ring is seal.ErrKey, and never ErrDamaged.
func (f Format) Cipher(path string, h Header) (*seal.Cipher, error) {
	if h.Key == 0 {
		return nil, nil
	}
	c, err := f.keys.Cipher(h.Key, f.Magic, h.Salt)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return c, nil
}

// KeyOf returns the key that the header of a file of any format names, or zero for
// none. Without an intact header it is ErrDamaged.
func KeyOf(fsys FS, path string) (key seal.KeyID, err error) {
	file, err := fsys.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var b [HeaderSize]byte
	switch n, err := file.ReadAt(b[:], 0); {
	case n < HeaderSize && !errors.Is(err, io.EOF):
		return 0, ReadError(path, err)
	case n < HeaderSize || !intactHeader(b[:]):
		return 0, Damaged(path, "it has no intact header")
	}
	return KeyIn(b[:]), nil
}

// Seal returns a whole file: the header, the payload and a checksum of both. With a
// current key the payload is encrypted, and bound to the header.
func (f Format) Seal(payload []byte) []byte {
	b := make([]byte, 0, HeaderSize+len(payload)+seal.Overhead+checksumSize)
	if h := f.NewHeader(); h.Key == 0 {
		b = append(f.AppendHeader(b, Salt{}), payload...)
	} else {
		c, err := f.Cipher(f.Magic, h)
		if err != nil {
			panic(err) // a ring forgets no key
		}
		b = c.Seal(f.EncodeHeader(b, h), payload, f.EncodeHeader(nil, h))
	}
	return binary.LittleEndian.AppendUint32(b, sealedChecksum(b))
}

// sealedChecksum leaves out the header's own checksum. The CRC of any bytes and
// their CRC is a constant, so with it the header would count for nothing.
func sealedChecksum(b []byte) uint32 {
	return Checksum(Checksum(0, b[:HeaderSize-checksumSize]), b[HeaderSize:])
}

// Unseal checks what Seal made, and returns the payload. The checksum comes first,
// so that damage is told from a missing key.
func (f Format) Unseal(path string, b []byte) ([]byte, error) {
	h, err := f.DecodeHeader(path, b)
	if err != nil {
		return nil, err
	}
	end := len(b) - checksumSize
	if end < HeaderSize || binary.LittleEndian.Uint32(b[end:]) != sealedChecksum(b[:end]) {
		return nil, Damaged(path, "it fails its checksum")
	}
	c, err := f.Cipher(path, h)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return b[HeaderSize:end], nil
	}
	payload, err := c.Open(nil, b[HeaderSize:end], b[:HeaderSize])
	if err != nil {
		return nil, Damaged(path, "%v", err)
	}
	return payload, nil
}

// Write replaces the file at path with a sealed payload, atomically and durably.
func (f Format) Write(fsys FS, path string, payload []byte) error {
	temporary := path + ".tmp"
	file, err := fsys.Create(temporary)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(f.Seal(payload), 0); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(temporary, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// Read returns the payload of a file that Write made.
func (f Format) Read(fsys FS, path string) ([]byte, error) {
	b, err := ReadFile(fsys, path)
	if err != nil {
		return nil, err
	}
	return f.Unseal(path, b)
}

// ReadFile returns all of a file.
func ReadFile(fsys FS, path string) (b []byte, err error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	b = make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), b)
	return b, ReadError(path, err)
}
