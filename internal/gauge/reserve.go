package gauge

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Freeing space takes some first: a purge needs a checkpoint. So the gauge keeps a
// file of ballast, and deletes it when something else has filled the disk.
const (
	reserveFile = "reserve"
	// The ballast is this fraction of the floor, but no more than maxReserveBytes.
	reserveShare    = 16
	maxReserveBytes = 8 << 20
)

var reserveFormat = vfs.Format{Magic: "FLOTRSRV", Version: 1}

type reserveState uint8

const (
	reserveUnknown reserveState = iota
	reserveHeld
	reserveSpent
)

// tendReserve leaves a failure for the next reading to try again.
func (g *Gauge) tendReserve() {
	path, size := filepath.Join(g.config.Dir, reserveFile), min(g.config.MinFreeBytes/reserveShare, maxReserveBytes)
	switch {
	case g.FreeBytes() < size && g.reserve != reserveSpent:
		if g.disk.RemoveAll(path) == nil {
			g.reserve = reserveSpent
		}
	case !g.shortOfDisk.Load() && g.reserve != reserveHeld:
		if g.fill(path, int64(size)) == nil {
			g.reserve = reserveHeld
		}
	}
}

// fill never syncs: the space is taken all the same, and the contents mean nothing.
func (g *Gauge) fill(path string, size int64) (err error) {
	file, err := g.disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = g.disk.Create(path)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if have, err := file.Size(); err != nil || have >= size {
		return err
	}
	ballast := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(ballast) // or a file system might compress it away
	copy(ballast, reserveFormat.AppendHeader(nil, vfs.Salt{}))
	_, err = file.WriteAt(ballast, 0)
	return err
}
