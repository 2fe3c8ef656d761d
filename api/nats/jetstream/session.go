package jetstream

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// APILevel is the JetStream feature level on offer: that of nats-server 2.10.
	APILevel = 0
	// ClusterName is what clients show as the cluster's name.
	ClusterName = "flotilla"

	apiPrefix = "$JS.API."
	ackPrefix = "$JS.ACK."
)

// Service is what one node's sessions share.
type Service struct {
	tenant             Tenant
	requests           budget
	answered, refusals atomic.Uint64 // API requests since the node started
}

// NewService returns the JetStream service of a tenant.
func NewService(tenant Tenant) *Service {
	return &Service{tenant: tenant, requests: budget{count: nodeRequests, bytes: nodeRequestBytes}}
}

// Session is one connection's use of JetStream. Its exported methods are for
// that connection's reader.
type Session struct {
	// ctx is the server's, not the connection's: what a client sent just before it
	// left must still be done.
	ctx     context.Context
	service *Service
	tenant  Tenant
	client  Client
	pulls   *courier

	requests  budget
	running   chan struct{} // holds a token for each request that the engine is serving
	answering sync.Mutex    // lets one answer at a time use the client's room
	workers   sync.WaitGroup
	owed      debts

	outgoing proto.Publish // reused for every publish
}

// NewSession returns a session whose work is abandoned when ctx ends.
func (s *Service) NewSession(ctx context.Context, client Client) *Session {
	return &Session{
		ctx:      ctx,
		service:  s,
		tenant:   s.tenant,
		client:   client,
		pulls:    newCourier(s.tenant, client),
		requests: budget{count: sessionRequests, bytes: sessionRequestBytes},
		running:  make(chan struct{}, runningRequests),
		owed:     debts{cleared: make(chan struct{}, 1)},
	}
}

// Handle acts on a client's publish, and reports whether it was for JetStream.
// It keeps none of m's slices, and blocks only when a stream pushes back.
func (s *Session) Handle(m *proto.CoreMessage) (served bool) {
	if stream := s.tenant.Route(m.Subject); stream != nil {
		s.publish(stream, m)
		served = true
	}
	if receipt, ok := strings.CutPrefix(m.Subject, ackPrefix); ok {
		return s.acknowledge(receipt, m) || served
	}
	if path, ok := strings.CutPrefix(m.Subject, apiPrefix); ok {
		return s.dispatch(path, m) || served
	}
	return served
}

func (s *Session) dispatch(path string, m *proto.CoreMessage) (served bool) {
	if target, ok := strings.CutPrefix(path, "CONSUMER.MSG.NEXT."); ok {
		stream, consumer, _ := strings.Cut(target, ".")
		s.pull(stream, consumer, m, m.Body)
		return true
	}
	if target, ok := strings.CutPrefix(path, "DIRECT.GET."); ok {
		return s.directGet(target, m)
	}
	s.request(path, m)
	return true
}

// Unsubscribed cancels the pulls that have lost their inbox with that pattern.
func (s *Session) Unsubscribed(pattern string) { s.pulls.unsubscribed(pattern) }

// Close cancels the session's pulls. If the server is stopping, it tells them so.
func (s *Session) Close(stopping bool) { s.pulls.close(stopping) }

// AwaitAnswers returns once every publish, confirmed ack and API request has been
// answered, or the session's work is abandoned. It follows Close.
func (s *Session) AwaitAnswers() {
	s.owed.await(s.ctx.Done())
	s.workers.Wait()
}

// Wait returns once the session's API requests are done. It follows Close.
func (s *Session) Wait() { s.workers.Wait() }

// answer sends a message to a reply subject, if there is one.
func (s *Session) answer(reply string, header, body []byte) {
	if reply != "" {
		s.tenant.Broadcast(&proto.CoreMessage{Subject: reply, Header: header, Body: body})
	}
}

// answerWhenRoom is answer for a message that may be large.
func (s *Session) answerWhenRoom(reply string, header, body []byte) {
	s.answering.Lock()
	defer s.answering.Unlock()
	if awaitRoom(s.client, s.ctx.Done()) {
		s.answer(reply, header, body)
	}
}

// awaitRoom reports whether the client had room before stop closed.
func awaitRoom(client Client, stop <-chan struct{}) bool {
	for wait := client.Congested(); wait != nil; wait = client.Congested() {
		select {
		case <-wait:
		case <-stop:
			return false
		}
	}
	return true
}
