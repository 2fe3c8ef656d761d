package nats

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/api/nats/share"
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
		config.Listener, config.Cluster = unusedListener{}, &fakeCluster{}
		newGate(&config, p.tenant, false)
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
		if synctest.Wait(); p.server.backlog.pushed.Load() != 0 {
			t.Errorf("%d bytes are still counted", p.server.backlog.pushed.Load())
		}
	})
}

func TestSharedBoundsFollowTheMemoryBudget(t *testing.T) {
	overPipes(t, Config{MaxMemory: 8 << 20}, func(t *testing.T, p *pipes) {
		p.subscriber("stuck")
		p.broadcast("stuck", 3<<20)
		p.wantConnected(map[string]bool{"stuck": false})
		if p.server.intake.bytes.TryAcquire(3 << 20) {
			t.Error("the intake is not scaled")
		}
	})
}

func TestOnlyASocketThatTakesNothingIsCutOff(t *testing.T) {
	overPipes(t, Config{}, func(t *testing.T, p *pipes) {
		c := p.subscriber("a")
		time.Sleep(time.Minute) // silence with nothing to read does not count
		p.broadcast("a", 100)
		for range 3 {
			time.Sleep((maxSilentTicks - 1) * writeTick)
			if _, err := c.socket.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep((maxSilentTicks + 2) * writeTick)
		p.wantConnected(map[string]bool{"a": false})
	})
}

// puller connects, and asks for messages.
func (p *pipes) puller(inbox, request string) *rawClient {
	c := p.subscriber(inbox)
	c.exchange(fmt.Sprintf("PUB $JS.API.CONSUMER.MSG.NEXT.S.C %s %d\r\n%s\r\n", inbox, len(request), request), "")
	return c
}

func (f *fakePull) deliver(size int) (consumed <-chan struct{}) {
	done := make(chan struct{})
	delivery := proto.Delivery{Message: proto.Message{Subject: "a", Body: make([]byte, size)}}
	f.Deliver(&proto.Parcel{Deliveries: []proto.Delivery{delivery}}, func() { close(done) })
	synctest.Wait()
	return done
}

func TestPullsWaitAtTheNodesBound(t *testing.T) {
	const limit = 8 * chunkBytes
	overPipes(t, Config{MaxPendingTotal: limit}, func(t *testing.T, p *pipes) {
		slow := p.puller("slow", "1000")
		consumed := (<-p.tenant.pulls).deliver(4 * limit)
		p.subscriber("core")
		p.broadcast("core", limit/4)
		p.puller("left", "1").exchange("UNSUB 1\r\n", "")
		p.puller("late", "1")
		brief := p.puller("brief", `{"expires":1000000000}`)
		for range 8 {
			time.Sleep(writeTick / 2)
			if _, err := slow.in.Discard(limit / 4); err != nil {
				t.Fatalf("a client that reads was cut off: %v", err)
			}
		}
		p.wantConnected(map[string]bool{"slow": true, "core": true})
		select {
		case <-consumed:
			t.Fatal("the stream was asked for more")
		case <-p.tenant.pulls:
			t.Fatal("a new pull did not wait")
		default:
		}
		if got := brief.line(); !strings.HasPrefix(got, "MSG brief") {
			t.Errorf("got %q, want the status of a pull that expired", got)
		}

		slow.line()
		<-consumed
		<-p.tenant.pulls
		if time.Sleep(time.Second); len(p.tenant.pulls) > 0 {
			t.Error("a pull that had ended reached the engine")
		}
	})
}

func TestAStuckClientHoldsUpPullsOnlyBriefly(t *testing.T) {
	const limit = 8 * chunkBytes
	overPipes(t, Config{MaxPendingTotal: limit}, func(t *testing.T, p *pipes) {
		p.puller("stuck", "1000")
		(<-p.tenant.pulls).deliver(limit)
		p.puller("late", "1")
		time.Sleep((maxSilentPullTicks + 2) * writeTick)
		p.wantConnected(map[string]bool{"stuck": false})
		if held := p.server.backlog.pulled.Load(); held != 0 || len(p.tenant.pulls) == 0 {
			t.Errorf("%d bytes are still counted, and %d pulls went on", held, len(p.tenant.pulls))
		}
	})
}

func TestFramesOfMixedSizesShareBuffers(t *testing.T) {
	lender := &borrower{ctx: t.Context(), intake: newIntake(maxIntakeBytes)}
	buffers := map[*byte]bool{}
	const frames = 200
	for i := range frames {
		size := 65<<10 + i*i*7919%(512<<10)
		b, err := lender.Borrow(size)
		if err != nil || len(b) != size || cap(b) > size+size/4 {
			t.Fatalf("for %d bytes, got %d of %d, and %v", size, len(b), cap(b), err)
		}
		buffers[&b[0]] = true
		lender.Return(b)
	}
	if len(buffers) > frames*6/10 { // under the race detector, a pool drops a quarter
		t.Errorf("%d frames took %d buffers", frames, len(buffers))
	}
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

		p.server.subscriptionBytes.Take(share.Everyone, p.server.subscriptionBytes.Free())
		second.exchange("SUB b 2\r\n", refusal)
		_ = first.socket.Close()
		synctest.Wait()
		second.exchange("SUB "+strings.Repeat("b", 10)+" 2\r\n", "")
	})
}

// member logs in to a tenant, and subscribes to its name.
func (p *pipes) member(tenant string) *rawClient {
	c := p.dial()
	c.exchange(`CONNECT {"verbose":false,"user":"`+tenant+`","pass":"app"}`+"\r\nSUB "+tenant+" 1\r\n", "")
	return c
}

func TestATenantThatIsHeldUpLeavesTheIntakeToOthers(t *testing.T) {
	overPipes(t, Config{MaxPayload: largeFrame, MaxMemory: 8 * 3 * largeFrame}, func(t *testing.T, p *pipes) {
		first, second, other := p.member("greedy"), p.member("greedy"), p.member("other")
		<-startLargePublish(first, "stored")
		first.send("\r\n")
		sent := startLargePublish(second, "a")
		<-startLargePublish(other, "a")
		if other.exchange("\r\n", ""); len(sent) > 0 {
			t.Fatal("the tenant got more than its share")
		}
		<-p.tenant.unanswered
		<-sent
	})
}

func TestPullsOfOneTenantDoNotStopAnothers(t *testing.T) {
	const room = 64 << 20
	b := newBacklog(2 * room)
	greedy, other, everyone := &portion{backlog: b}, &portion{backlog: b}, &portion{backlog: b, whole: true}
	for _, c := range []struct{ held, own, others int }{
		{room * 3 / 4, 0, room * 3 / 16},
		{2 * room, -room * 5 / 4, minPullRoom},
	} {
		b.pulled.Store(int64(c.held))
		greedy.pulled.Store(int64(c.held))
		if greedy.pullRoom() != c.own || other.pullRoom() != c.others || everyone.pullRoom() != room-c.held {
			t.Errorf("with %d held: got %d, %d and %d", c.held, greedy.pullRoom(), other.pullRoom(), everyone.pullRoom())
		}
	}
}
