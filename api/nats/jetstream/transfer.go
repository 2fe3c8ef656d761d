package jetstream

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// A transfer's client sends to transferPrefix, a kind, the stream and an id.
	transferPrefix = "$JS.SNAPSHOT."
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

func (t *transfers) receive(m *proto.CoreMessage) (served bool) {
	t.mu.Lock()
	addressee := t.active[m.Subject]
	t.mu.Unlock()
	return addressee != nil && addressee.receive(m)
}

func (t *transfers) subscribed(pattern string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, active := range t.active {
		active.subscribed(pattern)
	}
}

// transferRequest serves a request that opens a transfer, and reports whether
// path names one.
func (s *Session) transferRequest(path string, m *proto.CoreMessage) bool {
	open, responseType := s.openBackup, backupResponse
	stream, ok := strings.CutPrefix(path, "STREAM.SNAPSHOT.")
	if !ok {
		open, responseType = s.openRestore, restoreResponse
		stream, ok = strings.CutPrefix(path, "STREAM.RESTORE.")
	}
	if !ok || strings.Contains(stream, ".") {
		return false
	}
	var err error = errAPILevel
	if !needsHigherLevel(m.Header) {
		err = open(stream, m)
	}
	if err != nil {
		s.answer(m.Reply, nil, s.service.encode(responseType, nil, err))
	}
	return true
}

// startTransfer has t listen on subject for as long as run takes, if the bounds allow.
func (s *Session) startTransfer(m *proto.CoreMessage, subject string, t transfer, run func()) error {
	if !s.service.transfers.take(0) {
		return errTooManyRequests.saying("this node is serving %d backups and restores already", nodeTransfers)
	}
	s.transfers.add(subject, t)
	finish := func() {
		s.transfers.remove(subject)
		s.service.transfers.give(0)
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
