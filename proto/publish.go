package proto

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Publish is a message with the conditions for storing it, and what that entails.
type Publish struct {
	Message

	ExpectLastSeq *uint64
	ExpectLastID  string
	// ExpectSubjectSeq is the last sequence under ExpectSubject, which may hold
	// wildcards and defaults to the message's subject. Zero expects none.
	ExpectSubjectSeq *uint64
	ExpectSubject    string

	// Delay sets NotBefore by the stream's clock.
	Delay  time.Duration
	Rollup Rollup
	// Increment is a whole number in decimal. It is added to the subject's counter,
	// and the total replaces the body.
	Increment string
	// Cancels is the subject of a schedule, which is removed.
	Cancels string

	// More joins this publish to the next of its run: all are stored, or none.
	More bool
	// Postmark is set on a letter from another stream's outbox.
	Postmark Postmark
	// Emitted is set on an advisory, or another message that no client sent.
	Emitted bool
}

// Rollup says which earlier messages a new one replaces.
type Rollup uint8

// The rollups.
const (
	RollupNone Rollup = iota
	RollupSubject
	RollupAll
)

// An atomic publish travels in one log entry, and so has these bounds.
const (
	MaxAtomicMessages = 1000
	MaxAtomicBytes    = 16 << 20
)

// Weight is about the length of the publish's encoding.
func (p *Publish) Weight() int {
	return p.Size() + len(p.ID) + len(p.OrderKey) + len(p.ExpectLastID) + len(p.ExpectSubject) + len(p.Increment) + len(p.Cancels) + len(p.Postmark.Sender)
}

const (
	tagExpectLastSeq protowire.Number = iota + 32
	tagExpectLastID
	tagExpectSubjectSeq
	tagExpectSubject
	tagDelay
	tagRollup
	tagIncrement
	tagCancels
	tagMore
	tagSender
	tagLetter
	tagFloor
	tagEmitted
)

// tagEnd closes each publish in a run of them.
const tagEnd protowire.Number = 15

// AppendTo appends the publish to a run of them.
func (p *Publish) AppendTo(run []byte) []byte {
	b := p.Message.AppendTo(run)
	if p.ExpectLastSeq != nil {
		b = appendNumber(b, tagExpectLastSeq, *p.ExpectLastSeq)
	}
	b = appendBytes(b, tagExpectLastID, p.ExpectLastID)
	if p.ExpectSubjectSeq != nil {
		b = appendNumber(b, tagExpectSubjectSeq, *p.ExpectSubjectSeq)
	}
	b = appendBytes(b, tagExpectSubject, p.ExpectSubject)
	b = appendUnlessZero(b, tagDelay, uint64(p.Delay))
	b = appendUnlessZero(b, tagRollup, uint64(p.Rollup))
	b = appendBytes(b, tagIncrement, p.Increment)
	b = appendBytes(b, tagCancels, p.Cancels)
	b = appendFlag(b, tagMore, p.More)
	b = appendBytes(b, tagSender, p.Postmark.Sender)
	b = appendUnlessZero(b, tagLetter, p.Postmark.Number)
	b = appendUnlessZero(b, tagFloor, p.Postmark.Floor)
	b = appendFlag(b, tagEmitted, p.Emitted)
	return appendNumber(b, tagEnd, 0)
}

// DecodeNext sets p from the first publish of a run, and returns the rest.
func (p *Publish) DecodeNext(run []byte) ([]byte, error) {
	previous := p.Subject
	*p = Publish{}
	for {
		f, rest, err := nextField(run)
		switch {
		case err != nil:
		case f.tag == tagEnd:
			return rest, nil
		case f.tag == tagSubject && string(f.bytes) == previous: // a run of one subject costs one copy
			p.Subject = previous
		default:
			err = p.set(f)
		}
		if err != nil {
			return nil, err
		}
		run = rest
	}
}

func (p *Publish) set(f field) error {
	switch f.tag {
	case tagExpectLastSeq:
		p.ExpectLastSeq = new(f.number)
	case tagExpectLastID:
		p.ExpectLastID = string(f.bytes)
	case tagExpectSubjectSeq:
		p.ExpectSubjectSeq = new(f.number)
	case tagExpectSubject:
		p.ExpectSubject = string(f.bytes)
	case tagDelay:
		p.Delay = time.Duration(f.number)
	case tagRollup:
		if f.number > uint64(RollupAll) {
			return fmt.Errorf("%w: rollup %d", ErrNewerFormat, f.number)
		}
		p.Rollup = Rollup(f.number)
	case tagIncrement:
		p.Increment = string(f.bytes)
	case tagCancels:
		p.Cancels = string(f.bytes)
	case tagMore:
		p.More = f.number != 0
	case tagSender:
		p.Postmark.Sender = string(f.bytes)
	case tagLetter:
		p.Postmark.Number = f.number
	case tagFloor:
		p.Postmark.Floor = f.number
	case tagEmitted:
		p.Emitted = f.number != 0
	default:
		return p.Message.set(f)
	}
	return nil
}

// MarshalBinary lets a Publish sit inside a CBOR value.
func (p *Publish) MarshalBinary() ([]byte, error) { return p.AppendTo(nil), nil }

// UnmarshalBinary keeps b, as a Message's does.
func (p *Publish) UnmarshalBinary(b []byte) error {
	rest, err := p.DecodeNext(b)
	if err == nil && len(rest) > 0 {
		return errMalformed
	}
	return err
}
