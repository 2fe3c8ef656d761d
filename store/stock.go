package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Received segments wait in the incoming directory, where Open leaves them for
// the next attempt. Each is named for its range, and has its name only once
// it is synced. Beside them is a file with the log index that they belong to,
// as a uint64: a store that gets that far by itself has no use for them.
var targetFormat = vfs.Format{Magic: "FLOTINCM", Version: 1}

const (
	targetName  = "target"
	partialName = "partial"
)

// stagedName omits the hash, which would let a guess at encrypted messages be checked.
func stagedName(c content) string {
	return fmt.Sprintf("%016x-%016x%s", c.FirstSeq, c.LastSeq, segmentSuffix)
}

// incomingIndex returns the index at which the incoming directory is of no more
// use, or 0 if there is no such directory.
func (d directory) incomingIndex() uint64 {
	incoming := d.incoming()
	if _, err := d.fs.List(incoming.path); err != nil {
		return 0
	}
	payload, err := targetFormat.With(d.keys).Read(d.fs, incoming.join(targetName))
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
	listed segmentInfo // what the durable manifest says it holds, if that is to be trusted
}

func takeStock(dir directory, suspects []uint64) (*stock, error) {
	if err := dir.fs.MkdirAll(dir.path); err != nil {
		return nil, err
	}
	old, err := dir.readManifest()
	if err != nil && !errors.Is(err, vfs.ErrDamaged) {
		return nil, err
	}
	if err := dir.checkKeys(old); err != nil {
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
				local.listed = info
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
	return targetFormat.With(incoming.keys).Write(incoming.fs, incoming.join(targetName), binary.LittleEndian.AppendUint64(nil, offer.Position.Index))
}

// find looks for a durable copy of some content. One that has to be written or
// renamed first must be under the current key.
func (s *stock) find(want content) (_ segmentInfo, ok bool) {
	current := s.dir.keys.Current()
	for _, local := range s.local[want.FirstSeq] {
		if local.listed.content == want && want.Hash != unknownHash {
			if s.dir.checkSegment(local.listed) == nil {
				return local.listed, true
			}
		} else if want.Length <= local.length {
			found, ok := s.load(s.dir.file(local.id, segmentSuffix), want)
			if found.ID = local.id; ok && (local.synced || found.Key == current && s.settle(found.path) == nil) {
				return found.segmentInfo, true
			}
		}
	}
	if found, ok := s.load(s.dir.incoming().join(stagedName(want)), want); ok && found.Key == current {
		if tables, err := found.scan(s.buf); err == nil {
			return s.stage(found, tables), true
		}
	}
	return segmentInfo{}, false
}

// load reads a file into s.buf, and reports whether it starts with the content.
func (s *stock) load(path string, want content) (found segmentFile, ok bool) {
	start, err := s.dir.readStart(path, vfs.HeaderSize, nil)
	if err != nil {
		return found, false
	}
	header, err := segmentFormat.DecodeHeader(path, start)
	if err != nil {
		return found, false
	}
	found = segmentFile{segmentInfo: segmentInfo{content: want, protection: protectionOf(header)}, path: path}
	if found.crypter, err = s.dir.crypter(path, found.protection); err == nil {
		s.buf, err = s.dir.readStart(path, found.fileLength(), s.buf)
	}
	return found, err == nil && found.verify(s.buf, nil) == nil
}

// settle makes durable what load has read. A sync alone would not do: after one
// that failed, even in an earlier process, unwritten pages pass for clean.
func (s *stock) settle(path string) error {
	return s.dir.use(path, func(file vfs.File) error {
		if _, err := file.WriteAt(s.buf, 0); err != nil {
			return err
		}
		return file.Sync()
	})
}

// addSegment keeps a verified segment, and returns it with its id.
func (s *stock) addSegment(seg segmentFile, data []byte, tables listing) (segmentInfo, error) {
	incoming := s.dir.incoming()
	partial := incoming.join(partialName)
	if err := incoming.write(partial, data, true); err != nil {
		return segmentInfo{}, err
	}
	seg.path = incoming.join(stagedName(seg.content))
	if err := incoming.fs.Rename(partial, seg.path); err != nil {
		return segmentInfo{}, err
	}
	return s.stage(seg, tables), incoming.sync()
}

// stage gives a segment in the incoming directory an id, and an index.
func (s *stock) stage(seg segmentFile, tables listing) segmentInfo {
	seg.ID = s.newID()
	s.staged[seg.ID] = seg.path
	s.dir.writeIndex(seg, tables)
	return seg.segmentInfo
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
