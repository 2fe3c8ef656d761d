package mesh

import (
	"fmt"
	"io"

	"github.com/flotillamq/flotilla/proto"
)

// inbox turns a link's frames back into messages, and hands them out.
// It belongs to the link's reader.
type inbox struct {
	link    *Link
	source  io.Reader
	lanes   [laneCount]assembly
	scratch [16]byte
}

// assembly is a message of which only a part may have arrived. It fills up in
// three stages: the fixed head, the service name, the body.
type assembly struct {
	rawHead [messageHeadBytes + maxNameBytes]byte
	head    messageHead
	body    []byte
	stage   assemblyStage
	missing []byte // where the rest of this stage goes
}

type assemblyStage uint8

const (
	betweenMessages assemblyStage = iota
	inHead
	inName
	inBody
)

func (a *assembly) service() []byte {
	return a.rawHead[messageHeadBytes : messageHeadBytes+int(a.rawHead[1])]
}

func (in *inbox) readFrame() error {
	head := in.scratch[:frameHeadBytes]
	if _, err := io.ReadFull(in.source, head); err != nil {
		return err
	}
	frameType, length, err := parseFrameHead(head)
	switch {
	case err != nil:
		return err
	case frameType < uint8(laneCount):
		return in.readLane(Lane(frameType), length)
	case frameType == framePing:
		return in.readPing(length)
	case frameType == frameNews:
		return in.readNews(length)
	case frameType == frameProof:
		return in.readProof(length)
	}
	return fmt.Errorf("%w: a frame of unknown type %d", errProtocol, frameType)
}

func (in *inbox) readPayload(length int) ([]byte, error) {
	payload := in.scratch[:]
	if length > len(payload) {
		payload = make([]byte, length)
	}
	_, err := io.ReadFull(in.source, payload[:length])
	return payload[:length], err
}

func (in *inbox) readPing(length int) error {
	payload, err := in.readPayload(length)
	if err != nil {
		return err
	}
	v, err := parsePing(payload)
	if err == nil {
		in.link.setVitals(v)
	}
	return err
}

func (in *inbox) readNews(length int) error {
	payload, err := in.readPayload(length)
	if err != nil {
		return err
	}
	var n news
	if err := proto.DecodeTransient(payload, &n); err != nil {
		return fmt.Errorf("%w: unreadable news: %w", errProtocol, err)
	}
	return in.link.mesh.hear(in.link, n)
}

func (in *inbox) readProof(length int) error {
	if length != proofBytes {
		return fmt.Errorf("%w: a proof of %d bytes", errProtocol, length)
	}
	proof := make([]byte, proofBytes)
	_, err := io.ReadFull(in.source, proof)
	if err == nil {
		in.link.trust.hear(proof)
	}
	return err
}

// readLane reads the next length bytes of a lane's stream, straight into the
// messages that they belong to.
func (in *inbox) readLane(lane Lane, length int) error {
	a := &in.lanes[lane]
	for {
		if len(a.missing) == 0 {
			if err := in.advance(lane, a); err != nil {
				return err
			}
			continue
		}
		if length == 0 {
			return nil
		}
		n, err := io.ReadFull(in.source, a.missing[:min(len(a.missing), length)])
		if err != nil {
			return err
		}
		a.missing = a.missing[n:]
		length -= n
	}
}

// advance moves on from a stage that is complete.
func (in *inbox) advance(lane Lane, a *assembly) (err error) {
	switch a.stage {
	case betweenMessages:
		a.stage, a.missing = inHead, a.rawHead[:messageHeadBytes]
	case inHead:
		a.head, err = parseMessageHead(a.rawHead[:])
		a.stage, a.missing = inName, a.service()
	case inName:
		a.body = make([]byte, a.head.size)
		a.stage, a.missing = inBody, a.body
	case inBody:
		err = in.dispatch(lane, a)
		a.stage, a.body, a.missing = betweenMessages, nil, nil
	}
	return err
}

func (in *inbox) dispatch(lane Lane, a *assembly) error {
	l := in.link
	if !l.Up() {
		return ErrDown
	}
	switch a.head.kind {
	case kindSend, kindCall:
		r := &Request{From: l.peer, Epoch: l.epoch, Body: a.body, link: l, lane: lane, call: a.head.call}
		if handle := l.mesh.handlers.load()[string(a.service())]; handle != nil {
			handle(r)
		} else {
			l.mesh.refuseUnknown(r, string(a.service()))
		}
	case kindReply:
		if done := l.out.claim(a.head.call); done != nil {
			done(a.body, nil)
		}
	case kindFailure:
		failure := new(proto.Error)
		if err := proto.DecodeTransient(a.body, failure); err != nil {
			return fmt.Errorf("%w: an unreadable failure: %w", errProtocol, err)
		}
		if done := l.out.claim(a.head.call); done != nil {
			done(nil, failure)
		}
	}
	return nil
}
