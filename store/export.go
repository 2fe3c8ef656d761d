package store

import (
	"encoding/binary"
	"errors"
	"io"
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
	offer := manifestFormat.Seal(proto.Encode(e.manifest))
	greeting := binary.LittleEndian.AppendUint32(transferFormat.AppendHeader(nil, vfs.Salt{}), uint32(len(offer)))
	if err := l.sendData(greeting); err != nil {
		return err
	}
	if err := l.sendData(offer); err != nil {
		return err
	}

	out := sender{link: l, dir: e.keeper.dir}
	for _, info := range e.manifest.Segments {
		err := out.offer(out.dir.file(info.ID, segmentSuffix), info.Length, func(path string, data []byte) error {
			return verifySegment(path, data, info.content)
		})
		if err != nil {
			return e.keeper.blame(info, err)
		}
	}
	info := e.manifest.State
	err := out.offer(out.dir.file(info.ID, stateSuffix), info.Length, func(path string, data []byte) error {
		_, err := verifyState(path, data, info)
		return err
	})
	if err == nil {
		_, err = l.receiveSignal(frameDone)
	}
	return err
}

type sender struct {
	link *link
	dir  directory
	buf  []byte
}

// offer sends the start of a file, if the peer wants it and it is intact.
func (s *sender) offer(path string, length int64, verify func(path string, data []byte) error) error {
	answer, err := s.link.receiveSignal(frameHave, frameWant)
	if err != nil || answer == frameHave {
		return err
	}
	s.link.ourTurn = true
	if s.buf, err = s.dir.readStart(path, length, s.buf); err != nil {
		return err
	}
	if err := verify(path, s.buf); err != nil {
		return err
	}
	return s.link.sendData(s.buf)
}
