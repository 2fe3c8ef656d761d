package disk

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/tests/faults/panel"
)

// What a journal's directory holds.
const (
	movesFile = "moves" // the changes of names that are not durable
	notesDir  = "notes" // each file's notes, by inode
	pinsDir   = "pins"  // a link to each such file, so that its inode is not reused
	trashDir  = "trash" // what was removed or replaced, until that is durable
)

// journal is all that a power cut could undo.
type journal struct {
	dir     string
	moves   []move          // oldest first
	doubted map[string]bool // the inodes of files that have failed a sync
}

// move is a rename, a creation (from nowhere) or a removal (to the trash).
type move struct {
	From, To string
	// Trash is To for a removal, and for a rename has the file that was at To.
	Trash string
}

func journalDir(dataDir string) string { return filepath.Join(panel.Dir(dataDir), "journal") }

func openJournal(dataDir string) (*journal, error) {
	j := &journal{dir: journalDir(dataDir), doubted: map[string]bool{}}
	for _, dir := range []string{notesDir, pinsDir, trashDir} {
		if err := os.MkdirAll(j.path(dir), 0o700); err != nil {
			return nil, err
		}
	}
	if encoded, err := os.ReadFile(j.path(movesFile)); err == nil {
		if err := json.Unmarshal(encoded, &j.moves); err != nil {
			return nil, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return j, j.eachNoted(func(inode string, notes []note) error {
		j.doubted[inode] = slices.ContainsFunc(notes, func(n note) bool { return n.Kind == syncFailed })
		return nil
	})
}

func (j *journal) path(names ...string) string { return filepath.Join(j.dir, filepath.Join(names...)) }

// eachNoted visits the files that have notes.
func (j *journal) eachNoted(visit func(inode string, notes []note) error) error {
	inodes, err := vfs.Disk{}.List(j.path(notesDir))
	for _, inode := range inodes {
		notes, readErr := readNotes(j.path(notesDir, inode))
		if err = errors.Join(err, readErr); len(notes) > 0 {
			err = errors.Join(err, visit(inode, notes))
		}
	}
	return err
}

// track opens the notes of the file at path.
func (j *journal) track(path string) (inode string, notes *os.File, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, err
	}
	inode = inodeOf(info)
	if err := os.Link(path, j.path(pinsDir, inode)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", nil, err
	}
	notes, err = os.OpenFile(j.path(notesDir, inode), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return inode, notes, err
}

func inodeOf(info fs.FileInfo) string {
	return strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 10)
}

func (j *journal) create(path string) error {
	return j.record(move{To: filepath.Clean(path)}, func() error { return os.WriteFile(path, nil, 0o600) })
}

func (j *journal) remove(path string) error {
	if !exists(path) {
		return nil
	}
	trash := j.path(trashDir, rand.Text())
	return j.record(move{From: filepath.Clean(path), To: trash, Trash: trash}, func() error { return os.Rename(path, trash) })
}

func (j *journal) rename(from, to string) error {
	m := move{From: filepath.Clean(from), To: filepath.Clean(to)}
	if info, err := os.Lstat(to); err == nil && !info.IsDir() {
		m.Trash = j.path(trashDir, rand.Text())
		if err := os.Link(to, m.Trash); err != nil {
			return err
		}
	}
	return j.record(m, func() error { return os.Rename(from, to) })
}

// record notes m, and then has do make it.
func (j *journal) record(m move, do func() error) error {
	if m.From != "" {
		// The paths in earlier moves inside a directory would be wrong after it has moved.
		if err := j.settle(func(path string) bool { return strings.HasPrefix(path, m.From+"/") }); err != nil {
			return err
		}
	}
	before := j.moves
	if err := j.save(append(before, m)); err != nil {
		return err
	}
	if err := do(); err != nil {
		return errors.Join(err, j.save(before))
	}
	return nil
}

func (j *journal) save(moves []move) error {
	encoded, err := json.Marshal(moves)
	if err != nil {
		return err
	}
	draft := j.path(movesFile + ".tmp")
	if err := os.WriteFile(draft, encoded, 0o600); err != nil {
		return err
	}
	j.moves = moves
	return os.Rename(draft, j.path(movesFile))
}

// settle makes durable the moves from or to the paths that match.
func (j *journal) settle(matches func(path string) bool) error {
	durable, rest := split(j.moves, func(m move) bool { return matches(m.From) || matches(m.To) })
	if len(durable) == 0 {
		return nil
	}
	err := j.save(rest)
	for _, m := range durable {
		if err == nil && m.Trash != "" {
			err = j.discard(m.Trash)
		}
	}
	return err
}

// split returns the chosen moves with those that they rest on, and the others.
func split(moves []move, chosen func(move) bool) (kept, rest []move) {
	needed := map[string]bool{}
	for _, m := range slices.Backward(moves) {
		if chosen(m) || needed[m.To] || m.From != "" && needed[m.From] {
			needed[m.From], needed[m.To] = true, true
			kept = append(kept, m)
		} else {
			rest = append(rest, m)
		}
	}
	slices.Reverse(rest)
	return kept, rest
}

// discard deletes a part of the trash. Notes go before their pin, so that they
// can never be taken for another file's.
func (j *journal) discard(trash string) (err error) {
	eachFile(trash, func(info fs.FileInfo) {
		inode := inodeOf(info)
		delete(j.doubted, inode)
		err = errors.Join(err, os.RemoveAll(j.path(notesDir, inode)), os.RemoveAll(j.path(pinsDir, inode)))
	})
	return errors.Join(err, os.RemoveAll(trash))
}
