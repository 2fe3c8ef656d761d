package api

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// countPublish records the outcome of a message that was to be stored, and arrived at that time.
func (s *Session) countPublish(arrived time.Time, size int, failure *proto.Error) {
	if failure != nil {
		s.traffic.Failed(failure.Code)
		return
	}
	s.traffic.Accepted(size)
	s.traffic.Committed(time.Since(arrived))
}

// counting returns a done that counts a publish, and then calls the client's own, if it has one.
func (s *Session) counting(size int, done func(proto.Receipt)) func(proto.Receipt) {
	arrived := time.Now()
	return func(receipt proto.Receipt) {
		if s.countPublish(arrived, size, receipt.Err); done != nil {
			done(receipt)
		}
	}
}

// countingForward is counting for a message that goes with an acknowledgement.
func (s *Session) countingForward(size int, done func(error)) func(error) {
	arrived := time.Now()
	return func(err error) {
		s.countPublish(arrived, size, proto.AsError(err))
		done(err)
	}
}

// handedOut is for messages that go to the client in a reply, and so past no pacer.
func (s *Session) handedOut(messages, bytes int) {
	s.spend(outward, messages, bytes)
	s.traffic.Delivered(messages, bytes)
}

// handedOutUnstored is handedOut for messages that no stream's usage counts.
func (s *Session) handedOutUnstored(messages, bytes int) {
	s.handedOut(messages, bytes)
	s.account.unstored[outward].add(messages, bytes)
}

// tookUnstored is for a core message that no stream captures.
func (s *Session) tookUnstored(size int) {
	s.spend(inward, 1, size)
	s.account.unstored[inward].add(1, size)
	s.traffic.Accepted(size)
}
