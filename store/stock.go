package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Received segments wait in the incoming directory, where Open leaves them for
// the next attempt. Each is named for its content, and has its name only once
// it is synced. Beside them is a file with the log index that they belong to,
// as a uint64: a store that gets that far by itself has no use for them.
var targetFormat = vfs.Format{Magic: "FLOTINCM", Version: 1}

const (
	targetName  = "target"
	partialName = "partial"
)

func stagedName(c content) string {
	return fmt.Sprintf("%016x-%016x-%016x%s", c.FirstSeq, c.LastSeq, c.Hash, segmentSuffix)
}

// incomingIndex returns the index at which the incoming directory is of no more
// use, or 0 if there is no such directory.
func (d directory) incomingIndex() uint64 {
	incoming := d.incoming()
	if _, err := d.fs.List(incoming.path); err != nil {
		return 0
	}
	payload, err := targetFormat.Read(d.fs, incoming.join(targetName))
	if err != nil || len(payload) != 8 {
		return 1
	}
	return max(binary.LittleEndian.Uint64(payload), 1)
}

// stock is the files that a Receive has to work with. It changes nothing that
// the old manifest names until the new one is durable.
type stock struct {
	dir    directory
	local  map[uint64][]localSegment // by first sequence
	staged map[uint64]string         // paths in the incoming directory, by the id to come
	nextID uint64
	made   []uint64 // the ids of new files that no manifest can name yet
	buf    []byte
}

// localSegment is a file that may hold wanted content in its first bytes.
type localSegment struct {
	id     uint64
	length int64
	synced bool
	listed content // what the durable manifest says it holds, if that is to be trusted
}

func takeStock(dir directory, suspects []uint64) (*stock, error) {
	if err := dir.fs.MkdirAll(dir.path); err != nil {
		return nil, err
	}
	old, err := dir.readManifest()
	if err != nil && !errors.Is(err, vfs.ErrDamaged) {
		return nil, err
	}
	names, err := dir.fs.List(dir.path)
	if err != nil {
		return nil, err
	}
	s := &stock{dir: dir, local: make(map[uint64][]localSegment), staged: make(map[uint64]string), nextID: 1}
	for _, name := range names {
		if id, suffix, ok := parseName(name); ok {
			s.nextID = max(s.nextID, id+1)
			if old == nil && suffix == segmentSuffix {
				s.salvage(id)
			}
		}
	}
	// Given a manifest, trust nothing past it: that may have failed a sync.
	if old != nil {
		s.nextID = max(s.nextID, slices.Max(old.fileIDs())+1)
		for _, info := range old.Segments {
			local := localSegment{id: info.ID, length: info.Length, synced: true}
			if !slices.Contains(suspects, info.ID) {
				local.listed = info.content
			}
			s.local[info.FirstSeq] = []localSegment{local}
		}
	}
	return s, nil
}

// salvage notes a segment that no manifest describes. If it cannot be read, the
// peer has a copy.
func (s *stock) salvage(id uint64) {
	start, err := s.dir.readStart(s.dir.file(id, segmentSuffix), vfs.HeaderSize+fixedHeadSize, nil)
	if err == nil {
		first := uncheckedSeq(start[vfs.HeaderSize:])
		s.local[first] = append(s.local[first], localSegment{id: id, length: maxSegmentLength})
	}
}

// prepareIncoming leaves only what the offer can use in the incoming directory.
func (s *stock) prepareIncoming(offer *manifest) error {
	incoming := s.dir.incoming()
	if err := incoming.fs.MkdirAll(incoming.path); err != nil {
		return err
	}
	names, err := incoming.fs.List(incoming.path)
	if err != nil {
		return err
	}
	wanted := map[string]bool{targetName: true}
	for _, info := range offer.Segments {
		wanted[stagedName(info.content)] = true
	}
	for _, name := range names {
		if !wanted[name] {
			if err := incoming.fs.RemoveAll(incoming.join(name)); err != nil {
				return err
			}
		}
	}
	return targetFormat.Write(incoming.fs, incoming.join(targetName), binary.LittleEndian.AppendUint64(nil, offer.Position.Index))
}

// find looks for a durable copy of some content, and returns its id.
func (s *stock) find(want content) (id uint64, ok bool) {
	for _, local := range s.local[want.FirstSeq] {
		path := s.dir.file(local.id, segmentSuffix)
		if local.listed == want && want.Hash != unknownHash {
			if s.dir.checkSegment(path, want.Length) == nil {
				return local.id, true
			}
		} else if want.Length <= local.length && s.holds(path, want) && (local.synced || s.settle(path) == nil) {
			return local.id, true
		}
	}
	if path := s.dir.incoming().join(stagedName(want)); s.holds(path, want) {
		if tables, err := scanSegment(path, s.buf, want); err == nil {
			return s.stage(path, want, tables), true
		}
	}
	return 0, false
}

// holds reads a file into s.buf, and reports whether it starts with the content.
func (s *stock) holds(path string, want content) bool {
	var err error
	s.buf, err = s.dir.readStart(path, want.Length, s.buf)
	return err == nil && verifySegment(path, s.buf, want) == nil
}

// settle makes durable what holds has read. A sync alone would not do: after one
// that failed, even in an earlier process, unwritten pages pass for clean.
func (s *stock) settle(path string) error {
	return s.dir.use(path, func(file vfs.File) error {
		if _, err := file.WriteAt(s.buf, 0); err != nil {
			return err
		}
		return file.Sync()
	})
}

// addSegment keeps a verified segment, and returns its id.
func (s *stock) addSegment(c content, data []byte, tables listing) (uint64, error) {
	incoming := s.dir.incoming()
	partial, path := incoming.join(partialName), incoming.join(stagedName(c))
	if err := incoming.write(partial, data, true); err != nil {
		return 0, err
	}
	if err := incoming.fs.Rename(partial, path); err != nil {
		return 0, err
	}
	return s.stage(path, c, tables), incoming.sync()
}

// stage gives a segment in the incoming directory an id, and an index.
func (s *stock) stage(path string, c content, tables listing) uint64 {
	id := s.newID()
	s.staged[id] = path
	s.dir.writeIndex(segmentInfo{ID: id, content: c}, tables)
	return id
}

// addState keeps a verified state file, and returns its id.
func (s *stock) addState(data []byte) (uint64, error) {
	id := s.newID()
	return id, s.dir.write(s.dir.file(id, stateSuffix), data, true)
}

func (s *stock) newID() uint64 {
	s.made = append(s.made, s.nextID)
	s.nextID++
	return s.nextID - 1
}

// install commits a manifest whose files are all in stock, and removes the rest.
func (s *stock) install(m *manifest) error {
	for _, info := range m.Segments {
		if path, ok := s.staged[info.ID]; ok {
			if err := s.dir.fs.Rename(path, s.dir.file(info.ID, segmentSuffix)); err != nil {
				return err
			}
		}
	}
	if _, err := s.dir.draft(m); err != nil {
		return err
	}
	s.made = nil
	if err := s.dir.publish(); err != nil {
		return err
	}
	if err := s.dir.fs.RemoveAll(s.dir.incoming().path); err != nil {
		return err
	}
	return s.dir.sweep(m)
}

// abandon removes what a failed attempt made. The incoming directory stays for the
// next, unless it takes space that the node needs to get out of trouble.
func (s *stock) abandon(cause error) error {
	err := s.dir.fs.RemoveAll(s.dir.join(draftName))
	for _, id := range s.made {
		err = errors.Join(err, s.dir.remove(id))
	}
	if vfs.Full(cause) {
		err = errors.Join(err, s.dir.fs.RemoveAll(s.dir.incoming().path))
	}
	return err
}
