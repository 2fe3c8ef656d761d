package herald

import (
	"crypto/rand"
	"sync/atomic"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// A client may be a window behind. The window doubles with each of its answers.
const (
	firstFlowWindow = 2 * pullWindow
	lastFlowWindow  = 32 << 20
)

var statusFlowControl = natswire.Status(100, "FlowControl Request")

// flow is one sender's flow control. Once half the window is out it sends a request,
// which the client answers when it has handled all that came before. A nil flow
// never stalls. Its methods are for the sender's goroutine.
type flow struct {
	tenant   Tenant
	prefix   string
	onAnswer func()

	window      int
	outstanding int
	request     *flowRequest // nil unless one is open
}

type flowRequest struct {
	subject     string
	covers      int // bytes
	answered    atomic.Bool
	unsubscribe func()
}

func newFlow(tenant Tenant, stream, consumer string, onAnswer func()) *flow {
	return &flow{tenant: tenant, prefix: jetstream.FlowPrefix + stream + "." + consumer + ".", onAnswer: onAnswer, window: firstFlowWindow}
}

// spend counts bytes that were sent, and takes note of an answer. It returns the
// reply subject of a new request, if it is time for one.
func (f *flow) spend(bytes int) (reply string) {
	if f == nil {
		return ""
	}
	f.outstanding += bytes
	if r := f.request; r != nil && r.answered.Load() {
		f.outstanding -= r.covers
		f.window = min(2*f.window, lastFlowWindow)
		f.close()
	}
	if f.request != nil || f.outstanding <= f.window/2 {
		return ""
	}
	const idLength = 8
	r := &flowRequest{subject: f.prefix + rand.Text()[:idLength], covers: f.outstanding}
	// The answer is a core message, so any node may be the one to receive it.
	r.unsubscribe = f.tenant.Subscribe(proto.Subscription{Pattern: r.subject}, func(*proto.CoreMessage) bool {
		r.answered.Store(true)
		f.onAnswer()
		return true
	})
	f.request = r
	return r.subject
}

// stalled reports whether another pullWindow would not fit. A request is then open.
func (f *flow) stalled() bool { return f != nil && f.outstanding+pullWindow > f.window }

// reminders are what a heartbeat adds, in case the open request or its answer was lost.
func (f *flow) reminders() []natswire.Field {
	if f == nil || f.request == nil {
		return nil
	}
	return []natswire.Field{{Name: "Nats-Consumer-Stalled", Value: f.request.subject}}
}

// reset forgets what the clients owed, once they have all left.
func (f *flow) reset() {
	if f.close(); f != nil {
		f.window, f.outstanding = firstFlowWindow, 0
	}
}

// close forgets the open request.
func (f *flow) close() {
	if f != nil && f.request != nil {
		f.request.unsubscribe()
		f.request = nil
	}
}
