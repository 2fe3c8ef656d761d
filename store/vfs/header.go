package vfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/flotillamq/flotilla/proto"
)

// HeaderSize is the length of the header that every file starts with:
//
//	 0  magic    8 bytes
//	 8  version  uint16, little-endian like every number on disk
//	10  codec    uint8   reserved, zero
//	11  cipher   uint8   reserved, zero
//	12  key id   uint32  reserved, zero
//	16  salt     16 bytes
//	32  unused   12 bytes, zero
//	44  CRC-32C of the 44 bytes before it
const HeaderSize = 48

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues a CRC-32C from seed.
func Checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, castagnoli, data)
}

// Format is a kind of file, and the newest version of it that we know.
type Format struct {
	Magic   string // 8 bytes
	Version uint16
}

// Salt is a value that a format may mix into its checksums or its cipher.
type Salt [16]byte

// AppendHeader appends a file header to b.
func (f Format) AppendHeader(b []byte, salt Salt) []byte {
	var h [HeaderSize]byte
	copy(h[:8], f.Magic)
	binary.LittleEndian.PutUint16(h[8:], f.Version)
	copy(h[16:], salt[:])
	binary.LittleEndian.PutUint32(h[44:], Checksum(0, h[:44]))
	return append(b, h[:]...)
}

// ParseHeader checks the header at the start of b, which was read from path.
// A file from a newer release is proto.ErrNewerFormat, and never ErrDamaged.
func (f Format) ParseHeader(path string, b []byte) (Salt, error) {
	switch {
	case len(b) < HeaderSize:
		return Salt{}, Damaged(path, "it ends inside its header")
	case binary.LittleEndian.Uint32(b[44:]) != Checksum(0, b[:44]):
		return Salt{}, Damaged(path, "its header fails its checksum")
	case string(b[:8]) != f.Magic:
		return Salt{}, Damaged(path, "it starts with %q, not %q", b[:8], f.Magic)
	}
	if version := binary.LittleEndian.Uint16(b[8:]); version > f.Version {
		return Salt{}, fmt.Errorf("%s was %w: format version %d", path, proto.ErrNewerFormat, version)
	}
	if codec, cipher := b[10], b[11]; codec != 0 || cipher != 0 {
		return Salt{}, fmt.Errorf("%s was %w: codec %d, cipher %d", path, proto.ErrNewerFormat, codec, cipher)
	}
	if keyID := binary.LittleEndian.Uint32(b[12:]); keyID != 0 {
		return Salt{}, fmt.Errorf("%s was %w: key id %d", path, proto.ErrNewerFormat, keyID)
	}
	if unused := [12]byte(b[32:44]); unused != [12]byte{} {
		return Salt{}, fmt.Errorf("%s was %w: header bytes 32 to 43 are %x", path, proto.ErrNewerFormat, unused)
	}
	return Salt(b[16:32]), nil
}

// Seal returns a whole file: the header, the payload and a checksum of both.
func (f Format) Seal(payload []byte) []byte {
	b := f.AppendHeader(make([]byte, 0, HeaderSize+len(payload)+checksumSize), Salt{})
	b = append(b, payload...)
	return binary.LittleEndian.AppendUint32(b, sealedChecksum(b))
}

// sealedChecksum leaves out the header's own checksum. The CRC of any bytes and
// their CRC is a constant, so with it the header would count for nothing.
func sealedChecksum(b []byte) uint32 {
	return Checksum(Checksum(0, b[:HeaderSize-checksumSize]), b[HeaderSize:])
}

// Unseal checks what Seal made, and returns the payload.
func (f Format) Unseal(path string, b []byte) ([]byte, error) {
	if _, err := f.ParseHeader(path, b); err != nil {
		return nil, err
	}
	end := len(b) - checksumSize
	if end < HeaderSize || binary.LittleEndian.Uint32(b[end:]) != sealedChecksum(b[:end]) {
		return nil, Damaged(path, "it fails its checksum")
	}
	return b[HeaderSize:end], nil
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
