package jetstream

import (
	"context"
	"sync"

	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
)

// scope is a tenant's streams, as one client may use them and is shown them.
type scope struct {
	tenant      Tenant
	clusterName string
}

// Session is one connection's use of JetStream. Its exported methods are for
// that connection's reader.
type Session struct {
	scope
	// ctx is the server's, not the connection's: what a client sent just before it
	// left must still be done.
	ctx     context.Context
	account *Account
	client  Client
	settles bool // the client's role allows acks
	pulls   *courier

	// connected ends with Close too, for the work that is of no use without the client.
	connected  context.Context
	disconnect context.CancelFunc
	transfers  transfers

	requests  budget
	running   chan struct{} // holds a token for each request that the engine is serving
	answering sync.Mutex    // lets one answer at a time use the client's room
	workers   sync.WaitGroup
	owed      debts

	batches  stage
	outgoing proto.Publish // reused for every publish
}

// NewSession returns a session that does all its work as tenant, and abandons it when ctx ends.
func (a *Account) NewSession(ctx context.Context, tenant Tenant, client Client) *Session {
	connected, disconnect := context.WithCancel(ctx)
	s := &Session{
		scope:      scope{tenant, a.service.clusterName},
		ctx:        ctx,
		account:    a,
		client:     client,
		settles:    tenant.May(rules.Settle),
		pulls:      newCourier(tenant, client, a.budget(a.service.pulls), a.throttle),
		connected:  connected,
		disconnect: disconnect,
		requests:   budget{pool: share.NewPool(share.Amount{Count: sessionRequests, Bytes: sessionRequestBytes})},
		running:    make(chan struct{}, runningRequests),
		owed:       debts{cleared: make(chan struct{}, 1)},
	}
	s.batches.node, s.batches.abandoned = a.budget(a.service.staged), s.adviseBatchAbandoned
	return s
}

// Subscribed starts the backups that wait for a subscription with that pattern.
func (s *Session) Subscribed(pattern string) { s.transfers.subscribed(pattern) }

// Unsubscribed cancels the pulls that have lost their inbox with that pattern.
func (s *Session) Unsubscribed(pattern string) { s.pulls.unsubscribed(pattern) }

// Close cancels the session's pulls, batches and transfers. If the server is stopping, it
// tells the pulls so.
func (s *Session) Close(stopping bool) {
	s.disconnect()
	s.batches.close()
	s.pulls.close(stopping)
}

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
	s.client.Hold(len(header) + len(body))
	defer s.client.Hold(-len(header) - len(body))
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
