package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const (
	noisyRate       = 500 // messages a second
	noisyPipelines  = 6
	noisyHTTPAskers = 24
)

var (
	noisyShare   = metric{label: "one publisher's 99th percentile, beside a flood ÷ alone", unit: lab.Ratio}
	noisyMetrics = []metric{
		{label: "one publisher's 99th percentile, alone", unit: lab.Milliseconds},
		{label: "one publisher's 99th percentile, beside a flood", unit: lab.Milliseconds},
		noisyShare,
		{label: "what the flood got stored", unit: lab.PerSecond},
	}

	atRestShare       = metric{label: "pipelined 1 KB, files encrypted ÷ plain", unit: lab.Ratio}
	encryptionMetrics = []metric{atRestShare, {label: "pipelined 1 KB, files, links and clients encrypted ÷ plain", unit: lab.Ratio}}
)

// noisy has one tenant publish as fast as it can, far past its rate limit, while another's
// latency is measured. Quiet and flood take turns, so that drift falls on both.
func noisy(t *trial) []float64 {
	first := t.Cluster.Nodes[0]
	root := newToken(first, "$G", map[string]any{"name": "root", "role": "admin", "cluster": true})
	for _, n := range t.Cluster.Nodes {
		n.APIKey = root
	}
	w := newPublisher(t.entrance(t.createStream(streamName)), streamName, messageSize)
	first.MustCall(http.MethodPost, "/v1/tenants", map[string]any{"name": "noisy", "limits": map[string]any{"rates": map[string]int{"messages_in": noisyRate}}}, nil)
	token := newToken(first, "noisy", map[string]any{"name": "app", "role": "app"})
	_, err := first.As(token).JetStream().CreateStream(t.Ctx, streamConfig(streamName))
	t.Must(err, "create the noisy tenant's stream")

	measure := func() load.Result {
		t.publish(load.Wait, lasting(t.WarmUp), w)
		return t.publish(load.Wait, lasting(t.Duration), w)
	}
	stored := func() uint64 { return first.As(token).StreamStatus(streamName).Messages }
	alone := measure()
	stop := floodAs(t, token)
	measure() // by then its burst is spent
	before, began := stored(), time.Now()
	beside := load.Sum(measure(), measure())
	admitted := float64(stored()-before) / time.Since(began).Seconds()
	if refused := stop(); refused == 0 || admitted == 0 {
		t.Fatalf("the flood had %d refusals, and stored %.0f a second", refused, admitted)
	}
	alone = load.Sum(alone, measure())
	t.wantAcked(w)
	usual, disturbed := alone.Latency(99).Seconds(), beside.Latency(99).Seconds()
	return []float64{usual, disturbed, disturbed / usual, admitted}
}

func newToken(n *harness.Node, tenant string, request map[string]any) string {
	var made struct{ Secret string }
	n.MustCall(http.MethodPost, "/v1/tenants/"+tenant+"/credentials", request, &made)
	return made.Secret
}

// floodAs publishes through every node. Over NATS it waits for no answer, and over HTTP it asks
// again at once after a refusal.
func floodAs(t *trial, token string) (stop func() (refused int64)) {
	ctx, cancel := context.WithCancel(t.Ctx)
	var flooding sync.WaitGroup
	var refusals atomic.Int64
	var sockets []net.Conn
	body := load.Payload(messageSize)
	for i := range noisyPipelines {
		dialer := &keepingDialer{}
		conn := t.Cluster.Nodes[i%replicas].As(token).Connect(nats.SetCustomDialer(dialer), nats.NoReconnect())
		sockets = append(sockets, dialer.socket)
		inbox := nats.NewInbox()
		_, err := conn.Subscribe(inbox, func(m *nats.Msg) {
			if bytes.Contains(m.Data, []byte(`"code":429`)) {
				refusals.Add(1)
			}
		})
		t.Must(err, "subscribe")
		flooding.Go(func() {
			for err := ctx.Err(); err == nil; {
				err = cmp.Or(ctx.Err(), conn.PublishRequest(streamName, inbox, body))
			}
		})
	}
	for i := range noisyHTTPAskers {
		n := t.Cluster.Nodes[i%replicas].As(token)
		flooding.Go(func() {
			for ctx.Err() == nil {
				if refusal, is := errors.AsType[*harness.StatusError](n.Call(http.MethodPost, "/v1/publish/"+streamName, body, nil)); is && refusal.Status == http.StatusTooManyRequests {
					refusals.Add(1)
				}
			}
		})
	}
	stop = sync.OnceValue(func() int64 {
		cancel()
		for _, socket := range sockets {
			_ = socket.(*net.TCPConn).SetLinger(0) // what the kernel still holds would go on flooding
			socket.Close()
		}
		flooding.Wait()
		return refusals.Load()
	})
	t.Cleanup(func() { stop() })
	return stop
}

// keepingDialer gives access to a connection's socket: nats.go cannot close one while a write blocks.
type keepingDialer struct{ socket net.Conn }

func (d *keepingDialer) Dial(network, address string) (_ net.Conn, err error) {
	d.socket, err = net.Dial(network, address)
	return d.socket, err
}

// encryption compares three clusters. Each goes both early and late, so that drift falls on all.
func encryption(t *trial) []float64 {
	const key = "FLOTILLA_ENCRYPTION_KEY=a key for the benchmark's files alone"
	atRest := harness.Start(t, harness.Options{Prepare: func(n *harness.Node) { n.Env = append(n.Env, key) }})
	throughout := harness.Start(t, harness.Options{TLS: true, Prepare: func(n *harness.Node) {
		n.Env, n.Args = append(n.Env, key), append(n.Args, "--cluster-encrypt-loopback")
	}})
	var passes []func() load.Result
	for _, cluster := range []*harness.Cluster{t.Cluster, atRest, throughout} {
		own := &trial{lab.Trial{T: t.T, Ctx: t.Ctx, Cluster: cluster}, t.settings}
		p := newPublisher(own.entrance(own.createStream(streamName)), streamName, messageSize)
		own.publish(load.Pipeline, lasting(t.WarmUp), p)
		passes = append(passes, func() load.Result {
			syscall.Sync() // so that it does not pay for the unsynced writes of the one before
			result := own.publish(load.Pipeline, lasting(t.Duration/2), p)
			cluster.AwaitCurrent(streamName)
			own.wantAcked(p)
			return result
		})
	}
	var sums [3]load.Result
	for _, i := range []int{0, 1, 2, 2, 1, 0} {
		sums[i] = load.Sum(sums[i], passes[i]())
	}
	plain := sums[0].Rate()
	return []float64{sums[1].Rate() / plain, sums[2].Rate() / plain}
}
