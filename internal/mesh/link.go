package mesh

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Link is one epoch of the connection to a node. It serves senders that keep
// state for each link, and whose messages must not stray onto the next one.
type Link struct {
	mesh  *Mesh
	peer  proto.NodeID
	life  string
	epoch uint64
	out   outbox
	trust *trust

	// A node's link to itself has none of these.
	name    string
	address string // where the peer accepts connections
	conn    net.Conn
	ear     *ear

	healthy       atomic.Bool
	shortage      atomic.Uint32
	freeBytes     atomic.Uint64
	clockAtOrigin atomic.Int64 // what the peer's clock would have read at origin

	ctx      context.Context // ends when the link goes down
	cancel   context.CancelFunc
	finished chan struct{} // closed after its last handler and callback
}

func newLink(m *Mesh, peer proto.NodeID, life string, epoch uint64) *Link {
	l := &Link{mesh: m, peer: peer, life: life, epoch: epoch, finished: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancel(m.ctx)
	l.out.init()
	return l
}

func (l *Link) attach(s *session) {
	node := s.theirs.Node
	l.name, l.address, l.conn, l.ear, l.trust = node.Name, s.address, s.conn, s.ear, s.trust
	l.healthy.Store(node.Vitals.Healthy)
	l.shortage.Store(uint32(node.Vitals.Shortage))
	l.freeBytes.Store(node.Vitals.FreeBytes)
	l.setClock(node.Vitals.Clock)
}

// Up reports whether the link is alive. One that is down stays down.
func (l *Link) Up() bool { return !l.out.closed.Load() }

// Epoch is the number that the link's requests carry.
func (l *Link) Epoch() uint64 { return l.epoch }

// SendCopy is Mesh.Send on this link, except that it copies the parts, so the
// caller may reuse them at once.
func (l *Link) SendCopy(s Service, parts ...[]byte) error {
	_, err := l.out.request(s, nil, parts, math.MaxInt)
	return err
}

// Crowded reports whether the lane's backlog is such that a sender that can
// wait should. The lane accepts a good deal more before it is full.
func (l *Link) Crowded(lane Lane) bool { return l.out.crowded[lane].Load() }

// AwaitRoom waits until the lane is not Crowded or the link is down, and
// returns false if its patience runs out first. A handler must not call it.
func (l *Link) AwaitRoom(lane Lane, patience time.Duration) bool {
	relief := l.out.awaitedRelief(lane)
	if relief == nil {
		return true
	}
	select {
	case <-relief:
		return true
	case <-time.After(patience):
		return false
	}
}

func (l *Link) vitals() vitals {
	return vitals{Healthy: l.healthy.Load(), Shortage: proto.Shortage(l.shortage.Load()), FreeBytes: l.freeBytes.Load(), Clock: l.clock()}
}

func (l *Link) setVitals(v vitals) {
	l.freeBytes.Store(v.FreeBytes)
	l.setClock(v.Clock)
	wasHealthy, wasShort := l.healthy.Swap(v.Healthy), l.shortage.Swap(uint32(v.Shortage))
	if wasHealthy != v.Healthy || wasShort != uint32(v.Shortage) {
		l.mesh.announceChange()
	}
}

// fail takes the link down. Any goroutine that does not hold Mesh.mu may call it.
func (l *Link) fail(cause error) {
	if !l.out.close() {
		return
	}
	l.cancel()
	if l.conn != nil {
		_ = l.conn.Close()
	}
	l.mesh.uninstall(l, cause)
}

// writeAll sends, in one write, whatever was queued during the last.
func (l *Link) writeAll() {
	var b batch
	var unwritten net.Buffers
	encrypted, _ := l.conn.(*encryptedConn)
	for l.out.next(&b) {
		var err error
		if encrypted != nil {
			err = encrypted.writeBatch(b.pieces)
		} else {
			unwritten = b.pieces
			_, err = unwritten.WriteTo(l.conn)
		}
		if err != nil {
			l.fail(err)
		}
	}
}

// readAll runs the link's handlers and callbacks, once those of its
// predecessor, if it has one, are over.
func (l *Link) readAll(source *bufio.Reader, predecessor <-chan struct{}) {
	if predecessor != nil {
		<-predecessor
	}
	in := inbox{link: l, source: source}
	var err error
	for err == nil {
		err = in.readFrame()
	}
	if errors.Is(err, io.EOF) && !errors.Is(err, errProtocol) {
		err = errors.New("the peer closed the link")
	}
	l.finish(err)
}

// loopBack is both writer and reader of a node's link to itself.
func (l *Link) loopBack() {
	var b batch
	var unread net.Buffers
	in := inbox{link: l, source: &unread}
	var err error
	for err == nil && l.out.next(&b) {
		for unread = b.pieces; err == nil && len(unread) > 0; {
			err = in.readFrame()
		}
	}
	l.finish(err)
}

func (l *Link) finish(cause error) {
	l.fail(cause)
	for _, done := range l.out.claimAll() {
		done(nil, ErrDown)
	}
	close(l.finished)
}
