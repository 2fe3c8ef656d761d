package store

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

var errExportClosed = errors.New("the export is closed")

// An Export keeps the files of one checkpoint, for sending to other replicas.
// Its methods need no lock, and are safe for concurrent use.
type Export struct {
	keeper   *keeper
	manifest *manifest
	closed   atomic.Bool
}

// Export holds the last durable checkpoint until Close. That may be one whose
// Write has succeeded, but which has yet to Finish.
func (s *Store) Export() *Export {
	return &Export{keeper: s.keeper, manifest: s.keeper.holdDurable()}
}

// Position returns the checkpoint's position.
func (e *Export) Position() Position { return e.manifest.Position }

// Close lets go of the files.
func (e *Export) Close() {
	if !e.closed.Swap(true) {
		// The next Open removes a file that could not be removed now.
		_, _ = e.keeper.release(e.manifest.fileIDs()...)
	}
}

// Send gives the checkpoint to a peer that calls Receive, and returns nil once
// it is durable there. vfs.ErrDamaged means damage to a file of ours. To
// interrupt it, close the connection.
func (e *Export) Send(conn io.ReadWriter) error {
	l := &link{conn: conn, ourTurn: true}
	return l.report(e.send(l))
}

func (e *Export) send(l *link) error {
	if e.closed.Load() {
		return errExportClosed
	}
	out := sender{link: l, dir: e.keeper.dir}
	plain, err := out.plainManifest(e.manifest)
	if err != nil {
		return err
	}
	offer := manifestFormat.Seal(proto.Encode(plain))
	greeting := binary.LittleEndian.AppendUint32(transferFormat.AppendHeader(nil, vfs.Salt{}), uint32(len(offer)))
	if err := l.sendData(greeting); err != nil {
		return err
	}
	if err := l.sendData(offer); err != nil {
		return err
	}

	for _, info := range e.manifest.Segments {
		if err := out.offer(func() ([]byte, error) { return out.plainSegment(info) }); err != nil {
			return e.keeper.blame(info, err)
		}
	}
	if err = out.offer(func() ([]byte, error) { return out.plainState(e.manifest.State) }); err == nil {
		_, err = l.receiveSignal(frameDone)
	}
	return err
}

type sender struct {
	link           *link
	dir            directory
	buf, converted []byte
}

// offer sends a file, if the peer wants it and it is intact.
func (s *sender) offer(read func() ([]byte, error)) error {
	answer, err := s.link.receiveSignal(frameHave, frameWant)
	if err != nil || answer == frameHave {
		return err
	}
	s.link.ourTurn = true
	data, err := read()
	if err != nil {
		return err
	}
	return s.link.sendData(data)
}

// plainManifest returns m as it would be without encryption.
func (s *sender) plainManifest(m *manifest) (*manifest, error) {
	plain := *m
	plain.Segments = slices.Clone(m.Segments)
	for i := range plain.Segments {
		plain.Segments[i].protection = protection{}
	}
	if m.State.Key != 0 {
		file, err := s.plainState(m.State)
		if err != nil {
			return nil, err
		}
		plain.State = describeState(m.State.ID, file)
	}
	return &plain, nil
}

func (s *sender) plainSegment(info segmentInfo) ([]byte, error) {
	from, err := s.dir.segmentFile(info)
	if err != nil {
		return nil, err
	}
	if s.buf, err = s.dir.readStart(from.path, info.fileLength(), s.buf); err != nil {
		return nil, err
	}
	return from.convert(s.buf, plainFile("", info.content), &s.converted)
}

func (s *sender) plainState(info stateInfo) ([]byte, error) {
	payload, err := s.dir.readStatePayload(info)
	if err != nil {
		return nil, err
	}
	return stateFormat.Seal(payload), nil
}
