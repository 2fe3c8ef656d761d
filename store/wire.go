package store

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/flotillamq/flotilla/store/vfs"
)

// A transfer copies a checkpoint. The two sides take turns, so it needs no
// buffering, and neither is silent for longer than one file takes:
//
//	sender:    as data, a file header of transferFormat and a uint32 length;
//	           then as data again, the sealed manifest, of that length
//	for each segment of the manifest, and then for its state file:
//	  receiver:  have, if it holds that content; or want
//	  sender:    after want, the file, as data
//	receiver:  done, once the checkpoint is durable
//
// All of it is in plain form, whatever either side has on disk, so that they need
// share no key. To protect it on the way is the connection's business.
//
// Each frame is a kind, a uint32 length and that many bytes. Either side may
// send a failure, with its reason, when its turn comes. Frames carry no checksum
// because all that they carry does.
var transferFormat = vfs.Format{Magic: "FLOTXFER", Version: 1}

type frameKind uint8

const (
	frameData frameKind = iota + 1
	frameHave
	frameWant
	frameDone
	frameFailure
)

const (
	greetingSize      = vfs.HeaderSize + 4
	frameHeadSize     = 5
	maxFrameBytes     = 256 << 10
	maxReasonBytes    = 1 << 10
	maxManifestLength = 256 << 20
)

// A link is one side of a transfer.
type link struct {
	conn io.ReadWriter
	// ourTurn is whether the peer is waiting for us, and so would read a failure.
	ourTurn bool
}

func (l *link) send(kind frameKind, body []byte) error {
	l.ourTurn = false
	_, err := l.conn.Write(binary.LittleEndian.AppendUint32([]byte{byte(kind)}, uint32(len(body))))
	if err == nil && len(body) > 0 {
		_, err = l.conn.Write(body)
	}
	if err != nil {
		return fmt.Errorf("send to the peer: %w", err)
	}
	return nil
}

func (l *link) sendData(data []byte) error {
	for chunk := range slices.Chunk(data, maxFrameBytes) {
		if err := l.send(frameData, chunk); err != nil {
			return err
		}
	}
	return nil
}

// report tells the peer of a failure, if it is listening, and returns it.
func (l *link) report(err error) error {
	if err != nil && l.ourTurn {
		reason := err.Error()
		// The first failure is the one that matters.
		_ = l.send(frameFailure, []byte(reason[:min(len(reason), maxReasonBytes)]))
	}
	return err
}

func (l *link) read(b []byte) error {
	if _, err := io.ReadFull(l.conn, b); err != nil {
		return fmt.Errorf("receive from the peer: %w", err)
	}
	return nil
}

// receiveHead reads the start of a frame. The peer's failure is an error that
// wraps none of ours: its damage is not our damage.
func (l *link) receiveHead() (frameKind, int64, error) {
	l.ourTurn = false
	var head [frameHeadSize]byte
	if err := l.read(head[:]); err != nil {
		return 0, 0, err
	}
	kind, length := frameKind(head[0]), int64(binary.LittleEndian.Uint32(head[1:]))
	if kind != frameFailure || length > maxReasonBytes {
		return kind, length, nil
	}
	reason := make([]byte, length)
	if err := l.read(reason); err != nil {
		return 0, 0, err
	}
	return 0, 0, fmt.Errorf("the peer gave up the transfer: %q", reason)
}

// receiveSignal reads an empty frame of one of the given kinds.
func (l *link) receiveSignal(kinds ...frameKind) (frameKind, error) {
	kind, length, err := l.receiveHead()
	if err != nil {
		return 0, err
	}
	if length != 0 || !slices.Contains(kinds, kind) {
		return 0, unexpectedFrame(kind, length)
	}
	return kind, nil
}

// receiveData reads so many bytes into buf. Memory follows what arrives, not
// what the peer has promised.
func (l *link) receiveData(buf []byte, total int64) ([]byte, error) {
	for buf = buf[:0]; int64(len(buf)) < total; {
		kind, length, err := l.receiveHead()
		if err != nil {
			return nil, err
		}
		if kind != frameData || length == 0 || length > min(maxFrameBytes, total-int64(len(buf))) {
			return nil, unexpectedFrame(kind, length)
		}
		start := len(buf)
		buf = slices.Grow(buf, int(length))[:start+int(length)]
		if err := l.read(buf[start:]); err != nil {
			return nil, err
		}
	}
	return buf, nil
}

func unexpectedFrame(kind frameKind, length int64) error {
	return fmt.Errorf("the peer sent an unexpected frame, of kind %d and %d bytes", kind, length)
}
