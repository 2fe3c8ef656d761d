package nats

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// pipes is a server in fake time. Its connections buffer nothing, so a client is
// behind by exactly what it has not read.
type pipes struct {
	t      *testing.T
	server *Server
	tenant *fakeTenant
}

func overPipes(t *testing.T, config Config, test func(*testing.T, *pipes)) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipes{t: t, tenant: &fakeTenant{pulls: make(chan *fakePull, 1), unanswered: make(chan func())}}
		config.Listener, config.Tenant, config.Cluster = unusedListener{}, p.tenant, &fakeCluster{}
		p.server = NewServer(config)
		p.server.refreshInfo()
		test(t, p)
	})
}

func (p *pipes) dial() *rawClient {
	near, far := net.Pipe()
	p.t.Cleanup(func() { _ = near.Close() })
	go p.server.serveSocket(p.t.Context(), p.t.Context(), far)
	c := &rawClient{t: p.t, socket: near, in: bufio.NewReader(near)}
	c.readInfo()
	return c
}

// subscriber connects, and subscribes to one subject.
func (p *pipes) subscriber(subject string) *rawClient {
	c := p.dial()
	c.exchange("CONNECT {\"verbose\":false}\r\nSUB "+subject+" 1\r\n", "")
	return c
}

func (p *pipes) broadcast(subject string, size int) {
	p.tenant.Broadcast(&proto.CoreMessage{Subject: subject, Body: make([]byte, size)})
	synctest.Wait()
}

func (p *pipes) wantConnected(want map[string]bool) {
	p.t.Helper()
	synctest.Wait()
	for subject, connected := range want {
		if p.tenant.HasInterest(subject) != connected {
			p.t.Errorf("%s: connected is %v", subject, !connected)
		}
	}
}

func TestTheSlowestClientIsCutOffForTheNodesSake(t *testing.T) {
	const unit = 4 * chunkBytes
	overPipes(t, Config{MaxPendingTotal: 10 * unit}, func(t *testing.T, p *pipes) {
		p.subscriber("stuck")
		p.subscriber("little")
		busy := p.subscriber("busy")
		p.broadcast("little", 100)
		p.broadcast("stuck", 4*unit)
		time.Sleep(time.Second)
		p.broadcast("busy", 6*unit)
		p.wantConnected(map[string]bool{"stuck": true, "little": true, "busy": true})
		p.broadcast("busy", unit)
		p.wantConnected(map[string]bool{"stuck": false, "little": true, "busy": true})

		for range 4 { // a control line and a body each
			busy.line()
		}
		if synctest.Wait(); p.server.backlog.total.Load() != 0 {
			t.Errorf("%d bytes are still counted", p.server.backlog.total.Load())
		}
	})
}

func TestHeldDeliveriesCountTowardsTheNodesBound(t *testing.T) {
	const limit = 4 << 20
	overPipes(t, Config{MaxPendingTotal: limit}, func(t *testing.T, p *pipes) {
		p.subscriber("inbox").exchange("PUB $JS.API.CONSUMER.MSG.NEXT.S.C inbox 4\r\n1000\r\n", "")
		pull := <-p.tenant.pulls
		deliver := func(megabytes int) {
			for range megabytes {
				parcel := &proto.Parcel{Deliveries: []proto.Delivery{{Message: proto.Message{Subject: "a", Body: make([]byte, 1<<20)}}}}
				pull.Deliver(parcel, func() {})
				synctest.Wait()
			}
		}
		deliver(3)
		p.wantConnected(map[string]bool{"inbox": true})
		deliver(2)
		p.wantConnected(map[string]bool{"inbox": false})
		if total := p.server.backlog.total.Load(); total != 0 {
			t.Errorf("%d bytes are still counted", total)
		}
	})
}

const largeFrame = 200_000

// startLargePublish sends all but the end of a frame that needs the intake.
func startLargePublish(c *rawClient, subject string) (sent <-chan struct{}) {
	result := make(chan struct{}, 1)
	go func() {
		if _, err := fmt.Fprintf(c.socket, "PUB %s %d\r\n%s", subject, largeFrame, make([]byte, largeFrame)); err != nil {
			c.t.Error(err)
		}
		result <- struct{}{}
	}()
	synctest.Wait()
	return result
}

func TestAnUnfinishedFrameIsCutOffOnlyIfItHoldsUpAnother(t *testing.T) {
	overPipes(t, Config{}, func(t *testing.T, p *pipes) {
		p.server.intake = newIntake(largeFrame * 3 / 2)
		first, second, small := p.subscriber("first"), p.subscriber("second"), p.subscriber("small")
		<-startLargePublish(first, "a")
		time.Sleep(3 * framePatience)
		p.wantConnected(map[string]bool{"first": true})

		sent := startLargePublish(second, "a")
		if len(sent) > 0 {
			t.Fatal("two frames were read into the room for one")
		}
		small.exchange("PUB small 1\r\nx\r\n", "MSG small 1 1\r\nx\r\n")
		<-sent
		second.exchange("\r\n", "")
		p.wantConnected(map[string]bool{"first": false, "second": true})
	})
}

func TestAPublisherThatItsStreamHoldsUpIsNotCutOff(t *testing.T) {
	overPipes(t, Config{}, func(t *testing.T, p *pipes) {
		p.server.intake = newIntake(largeFrame * 3 / 2)
		first, second := p.subscriber("first"), p.subscriber("second")
		<-startLargePublish(first, "stored")
		first.send("\r\n")
		sent := startLargePublish(second, "a")
		time.Sleep(3 * framePatience)
		if len(sent) > 0 {
			t.Fatal("a frame's room was lent again while it was in use")
		}
		<-p.tenant.unanswered
		<-sent
		second.exchange("\r\n", "")
		first.exchange("", "")
	})
}

func TestSubscriptionsAreBoundedInNumberAndOverTheNode(t *testing.T) {
	const refusal = "-ERR 'maximum subscriptions exceeded'\r\n"
	overPipes(t, Config{MaxSubscriptions: 2}, func(t *testing.T, p *pipes) {
		first, second := p.subscriber("a"), p.subscriber("b")
		first.exchange("SUB a 2\r\nSUB a 3\r\n", refusal)

		p.server.subscriptionBytes.Add(maxNodeSubscriptionBytes - p.server.subscriptionBytes.Load())
		second.exchange("SUB b 2\r\n", refusal)
		_ = first.socket.Close()
		synctest.Wait()
		second.exchange("SUB "+strings.Repeat("b", 10)+" 2\r\n", "")
	})
}
