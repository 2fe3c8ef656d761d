package jetstream

import (
	"context"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// ServerVersion is the nats-server release whose features clients may assume.
	// They choose their requests by it, so it is never Flotilla's own number.
	ServerVersion = "2.12.0"
	// APILevel is that release's JetStream feature level.
	APILevel = 2
	// ClusterName is what clients show as the cluster's name, unless it is given one.
	ClusterName = "flotilla"

	apiPrefix = "$JS.API."
	ackPrefix = "$JS.ACK."
)

// Service is what one node's sessions share.
type Service struct {
	tenant              Tenant
	cluster             Cluster
	clusterName         string
	requests, transfers budget
	pulls, longReplies  budget
	staged              budget // of atomic batches
	throttle            *throttle
	answered, refusals  atomic.Uint64 // API requests since the node started
}

// NewService returns the JetStream service of a tenant. Pulls wait while pullRoom,
// the bytes of deliveries that the node can still hold, is not positive.
func NewService(tenant Tenant, cluster Cluster, pullRoom func() int) *Service {
	return &Service{
		tenant:      tenant,
		cluster:     cluster,
		clusterName: ClusterName,
		throttle:    newThrottle(pullRoom),
		requests:    budget{count: nodeRequests, bytes: nodeRequestBytes},
		transfers:   budget{count: nodeTransfers},
		pulls:       budget{count: nodePulls, bytes: nodePullBytes},
		staged:      budget{bytes: nodeBatchBytes},
		longReplies: budget{count: math.MaxInt, bytes: nodeLongReplyBytes},
	}
}

// SetClusterName names the cluster to clients. It must come before the first session.
func (s *Service) SetClusterName(name string) { s.clusterName = name }

// ClusterName returns what clients show as the cluster's name.
func (s *Service) ClusterName() string { return s.clusterName }

// Requests counts the API requests that were answered, and those of them that failed.
func (s *Service) Requests() (answered, refused uint64) { return s.answered.Load(), s.refusals.Load() }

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

// NewSession returns a session whose work is abandoned when ctx ends.
func (s *Service) NewSession(ctx context.Context, client Client) *Session {
	connected, disconnect := context.WithCancel(ctx)
	return &Session{
		ctx:        ctx,
		service:    s,
		tenant:     s.tenant,
		client:     client,
		pulls:      newCourier(s.tenant, client, &s.pulls, s.throttle),
		connected:  connected,
		disconnect: disconnect,
		requests:   budget{count: sessionRequests, bytes: sessionRequestBytes},
		running:    make(chan struct{}, runningRequests),
		batches:    stage{node: &s.staged, abandoned: s.adviseBatchAbandoned},
		owed:       debts{cleared: make(chan struct{}, 1)},
	}
}

// Handle acts on a client's publish, and reports whether it was for JetStream.
// It keeps none of m's slices, and blocks only when a stream or a restore pushes back.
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
	if strings.HasPrefix(m.Subject, transferPrefix) {
		return s.transfers.receive(m) || served
	}
	return served || s.refuseDomain(m)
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
	if !s.transferRequest(path, m) {
		s.request(path, m)
	}
	return true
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
