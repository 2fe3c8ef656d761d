package jetstream

import (
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// A transfer's client sends to transferPrefix, a kind, the stream and an id.
	transferPrefix = ownPrefix + "SNAPSHOT."
	nodeTransfers  = 16
	// transferPatience is how long a transfer waits for its client's next step.
	transferPatience = 30 * time.Second
)

var (
	errClientLeft   = proto.Errorf(proto.CodeUnavailable, "the connection is closing")
	errClientSilent = proto.Errorf(proto.CodeBadRequest, "the client did nothing for %v", transferPatience)
)

// transfer is a backup or a restore. It belongs to the connection that asked for
// it, whose reader calls these methods.
type transfer interface {
	// receive takes a message that was sent to the transfer's subject.
	receive(m *proto.CoreMessage) (served bool)
	subscribed(pattern string)
}

// transfers holds a session's transfers by their subjects.
type transfers struct {
	mu     sync.Mutex
	active map[string]transfer
}

func transferSubject(kind, stream string) string {
	return transferPrefix + kind + "." + stream + "." + proto.RandomID()
}

func (t *transfers) add(subject string, added transfer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.active == nil {
		t.active = make(map[string]transfer)
	}
	t.active[subject] = added
}

func (t *transfers) remove(subject string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.active, subject)
}

func (s *Session) continueTransfer(_ string, m *proto.CoreMessage) (served bool) {
	s.transfers.mu.Lock()
	addressee := s.transfers.active[m.Subject]
	s.transfers.mu.Unlock()
	return addressee != nil && addressee.receive(m)
}

func (t *transfers) subscribed(pattern string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, active := range t.active {
		active.subscribed(pattern)
	}
}

func (s *Session) requestBackup(stream string, m *proto.CoreMessage) (served bool) {
	s.openTransfer(m, rules.BackUpStream, backupResponse, func() error { return s.openBackup(stream, m) })
	return true
}

func (s *Session) requestRestore(stream string, m *proto.CoreMessage) (served bool) {
	s.openTransfer(m, rules.RestoreStream, restoreResponse, func() error { return s.openRestore(stream, m) })
	return true
}

// openTransfer checks the role first: a transfer sends to subjects of its client's choice, and
// takes one of the node's few places, before the engine is asked.
func (s *Session) openTransfer(m *proto.CoreMessage, action proto.Action, responseType string, open func() error) {
	err := s.tenant.Allow(action)
	if err == nil && needsHigherLevel(m.Header) {
		err = errAPILevel
	} else if err == nil {
		err = open()
	}
	if err != nil {
		s.answer(m.Reply, nil, s.encode(responseType, nil, err))
	}
}

// startTransfer has t listen on subject for as long as run takes, if the bounds allow.
func (s *Session) startTransfer(m *proto.CoreMessage, subject string, t transfer, run func()) error {
	places := s.account.budget(s.account.service.transfers)
	if !places.take(0) {
		return errTooManyRequests.saying("this node serves %d backups and restores at a time, and has no place left for the tenant", nodeTransfers)
	}
	s.transfers.add(subject, t)
	finish := func() {
		s.transfers.remove(subject)
		places.give(0)
	}
	if !s.spawn(m, func() { defer finish(); run() }) {
		finish()
		return errTooManyRequests
	}
	return nil
}

// fromClient waits for the next step of a transfer's client. connected ends with
// the connection.
func fromClient[T any](connected context.Context, steps <-chan T) (step T, err error) {
	if connected.Err() != nil {
		return step, errClientLeft
	}
	timer := time.NewTimer(transferPatience)
	defer timer.Stop()
	select {
	case step = <-steps:
		return step, nil
	case <-timer.C:
		return step, errClientSilent
	case <-connected.Done():
		return step, errClientLeft
	}
}
