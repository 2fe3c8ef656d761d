package vfs_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

var format = vfs.Format{Magic: "TESTFILE", Version: 2}

func TestHeaderKeepsItsSalt(t *testing.T) {
	older, salt := vfs.Format{Magic: format.Magic, Version: 1}, vfs.Salt{1, 15: 2}
	if got, err := format.ParseHeader("f", older.AppendHeader(nil, salt)); got != salt || err != nil {
		t.Fatalf("ParseHeader = %v, %v; want %v", got, err, salt)
	}
}

func TestEveryFlipAndCutOfASealedFileIsDamage(t *testing.T) {
	sealed := format.Seal([]byte("payload"))
	bad := [][]byte{vfs.Format{Magic: "ANOTHER!", Version: 2}.Seal(nil)}
	for i := range sealed {
		flipped := slices.Clone(sealed)
		flipped[i] ^= 1 << (i % 8)
		bad = append(bad, flipped, sealed[:i])
	}
	for _, b := range bad {
		if _, err := format.Unseal("some/file", b); !errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), "some/file") {
			t.Fatalf("Unseal(%x) = %v, want damage that names the file", b, err)
		}
	}
}

// A checksum that covers another checksum can be blind to what that one covers.
func TestSealBindsThePayloadToItsHeader(t *testing.T) {
	other := vfs.Format{Magic: "ANOTHER!", Version: 2}.Seal([]byte("payload"))
	spliced := append(format.AppendHeader(nil, vfs.Salt{}), other[vfs.HeaderSize:]...)
	if _, err := format.Unseal("f", spliced); !errors.Is(err, vfs.ErrDamaged) {
		t.Fatalf("Unseal = %v, want damage", err)
	}
}

func TestNewerHeadersAreNotDamage(t *testing.T) {
	for name, offset := range map[string]int{
		"version": 8, "codec": 10, "cipher": 11, "key id": 12, "high key id": 15, "first unused byte": 32, "last unused byte": 43,
	} {
		header := format.AppendHeader(nil, vfs.Salt{})
		header[offset]++
		binary.LittleEndian.PutUint32(header[44:], vfs.Checksum(0, header[:44]))
		if _, err := format.ParseHeader("f", header); !errors.Is(err, proto.ErrNewerFormat) || errors.Is(err, vfs.ErrDamaged) {
			t.Errorf("a newer %s gave %v", name, err)
		}
	}
}

func TestWriteIsAtomicAndDurable(t *testing.T) {
	before, after := strings.Repeat("o", 2000), strings.Repeat("n", 3000)
	disk := faultfs.New(1)
	must(t, disk.MkdirAll("d"))
	must(t, format.Write(disk, "d/f", []byte(before)))
	wantOneOf := func(want ...string) {
		for range 50 {
			if got, err := format.Read(disk.PowerCut(), "d/f"); err != nil || !slices.Contains(want, string(got)) {
				t.Fatalf("after a power cut, read %d bytes, %v", len(got), err)
			}
		}
	}
	disk.SetHook(func(faultfs.Op) error {
		wantOneOf(before, after)
		return nil
	})
	must(t, format.Write(disk, "d/f", []byte(after)))
	wantOneOf(after)
}

func TestAnEncryptedFileTellsDamageFromAMissingKey(t *testing.T) {
	const secret = "a secret payload"
	ring, disk := seal.NewRing([]byte("first")), faultfs.New(1)
	keyed, first := format.With(ring), ring.Current()
	must(t, disk.MkdirAll("d"))
	must(t, keyed.Write(disk, "d/f", []byte(secret)))
	sealed, err := vfs.ReadFile(disk, "d/f")
	if err != nil || strings.Contains(string(sealed), secret) {
		t.Fatalf("the file holds %q, %v", sealed, err)
	}
	if key, err := vfs.KeyOf(disk, "d/f"); key != first || err != nil {
		t.Fatalf("KeyOf = %v, %v; want %v", key, err, first)
	}
	ring.Rotate([]byte("second"))
	if got, err := keyed.Read(disk, "d/f"); string(got) != secret || err != nil {
		t.Fatalf("after a rotation, Read = %q, %v", got, err)
	}
	for _, stranger := range []vfs.Format{format, format.With(seal.NewRing([]byte("wrong")))} {
		_, err := stranger.Read(disk, "d/f")
		if !errors.Is(err, seal.ErrKey) || errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), "d/f") || !strings.Contains(err.Error(), first.String()) {
			t.Fatalf("without the key, Read = %v", err)
		}
		for i := range sealed {
			flipped := slices.Clone(sealed)
			flipped[i] ^= 1 << (i % 8)
			if _, err := stranger.Unseal("f", flipped); !errors.Is(err, vfs.ErrDamaged) {
				t.Fatalf("without the key, a flip in byte %d gave %v", i, err)
			}
		}
	}
}
