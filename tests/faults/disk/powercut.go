package disk

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
)

const (
	sectorBytes    = 512
	sectorsPerPage = 8
)

// PowerCut undoes a random part of what is not durable in dataDir, or all of it
// if random is nil. What remains is durable. No process may have the disk open.
func PowerCut(dataDir string, random *rand.Rand) error {
	j, err := openJournal(dataDir)
	if err != nil {
		return err
	}
	err = j.eachNoted(func(inode string, notes []note) error {
		return revert(j.path(pinsDir, inode), notes, newLuck(random))
	})
	luck := newLuck(random)
	_, lost := split(j.moves, func(move) bool { return luck.survives() })
	for _, m := range slices.Backward(lost) {
		err = errors.Join(err, m.undo())
	}
	return errors.Join(err, os.RemoveAll(j.dir))
}

// Wipe leaves dataDir as a new disk would. No process may have it open.
func Wipe(dataDir string) error {
	return errors.Join(os.RemoveAll(dataDir), os.RemoveAll(journalDir(dataDir)))
}

// luck decides which unsynced changes reached the disk.
type luck struct {
	random *rand.Rand
	odds   float64
}

// newLuck favours the extremes, which even odds for each sector would never reach.
func newLuck(random *rand.Rand) luck {
	if random == nil {
		return luck{}
	}
	odds := []float64{0, 0.1, 0.5, 0.9, 1}
	return luck{random, odds[random.IntN(len(odds))]}
}

func (l luck) survives() bool { return l.odds > 0 && l.random.Float64() < l.odds }

func (m move) undo() error {
	switch {
	case exists(m.From) || !exists(m.To):
		return nil // the process was killed between the note and the move
	case m.From == "":
		return os.Remove(m.To)
	}
	if err := os.Rename(m.To, m.From); err != nil || !exists(m.Trash) {
		return err
	}
	return os.Rename(m.Trash, m.To)
}

// reversal takes a file back through its notes. Each sector, and the size, stops
// at the latest of its versions that reached the disk.
type reversal struct {
	file    *os.File
	luck    luck
	stopped map[int64]bool // by sector
}

func revert(path string, notes []note, luck luck) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	r := reversal{file, luck, map[int64]bool{}}
	size, sizeStopped, durable := info.Size(), false, false
	for _, n := range slices.Backward(notes) {
		if n.Kind != changed {
			durable = n.Kind == synced
			sizeStopped = sizeStopped || durable
			continue
		}
		if sizeStopped = sizeStopped || luck.survives(); !sizeStopped {
			size = n.Size
		}
		if durable {
			r.keep(n)
		} else if err := r.undo(n); err != nil {
			return err
		}
	}
	return file.Truncate(size)
}

// keep stops whole pages, since that is what a sync writes.
func (r reversal) keep(n note) {
	const pageBytes = sectorBytes * sectorsPerPage
	for page := n.Start / pageBytes; page*pageBytes < n.End; page++ {
		for i := range int64(sectorsPerPage) {
			r.stopped[page*sectorsPerPage+i] = true
		}
	}
}

// undo restores the sectors that n changed, in runs, but for those that stop here.
func (r reversal) undo(n note) error {
	old := append(n.old[:len(n.old):len(n.old)], make([]byte, n.End-n.Start-int64(len(n.old)))...)
	start := n.Start
	restoreUpTo := func(end int64) (err error) {
		if start < end {
			_, err = r.file.WriteAt(old[start-n.Start:end-n.Start], start)
		}
		return err
	}
	for sector := n.Start / sectorBytes; sector*sectorBytes < n.End; sector++ {
		if !r.stopped[sector] && !r.luck.survives() {
			continue
		}
		r.stopped[sector] = true
		if err := restoreUpTo(sector * sectorBytes); err != nil {
			return err
		}
		start = (sector + 1) * sectorBytes
	}
	return restoreUpTo(n.End)
}
