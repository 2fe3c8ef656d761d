package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

const livePath = "/v1/live"

// feedLimits stand in for the server's, which let go of a connection that becomes a WebSocket.
type feedLimits struct {
	open     int64 // feeds, of which a tenant may hold half of what the others leave
	interval time.Duration
	stall    time.Duration // how long a client has to take a frame
}

var defaultFeedLimits = feedLimits{open: 128, interval: time.Second, stall: 30 * time.Second}

// liveFeed is the endpoint that sends a schema.Live, again and again, over a WebSocket.
type liveFeed struct{}

func (liveFeed) serve(c *call) {
	stream := c.query.Get("stream")
	if err := checkName("stream", stream); err != nil {
		c.turnAway(err)
		return
	}
	if !strings.EqualFold(c.r.Header.Get("Upgrade"), "websocket") {
		c.turnAway(badRequest("%s is a WebSocket: the request must be its handshake", livePath))
		return
	}
	room := c.feeds.Share(c.session.Identity().Tenant)
	defer room.Add(1)
	if room.Add(-1) < 0 {
		c.turnAway(proto.Errorf(proto.CodeBusy, "this node has its limit of live feeds; use another node, or try again"))
		return
	}
	// The guard has judged the origin. The reply names only this subprotocol, and so no credential.
	conn, err := websocket.Accept(c.w, c.r, &websocket.AcceptOptions{Subprotocols: []string{schema.LiveProtocol}, InsecureSkipVerify: true})
	if err != nil {
		return // it has said why
	}
	c.feed(conn, stream)
	_ = conn.CloseNow() // it fails only if it is closed already
}

// feed sends frames for as long as it may. A client that still takes them is told why they end.
func (c *call) feed(conn *websocket.Conn, stream string) {
	// The library drops a connection with its context, before the client could be told why.
	connected := conn.CloseRead(context.WithoutCancel(c.ctx()))
	ticker := time.NewTicker(c.feedLimits.interval)
	defer ticker.Stop()
	var earlier *proto.Pulse
	for connected.Err() == nil {
		pulse, err := c.tenant.Pulse(c.ctx(), stream)
		switch {
		case c.ctx().Err() != nil:
			_ = conn.Close(websocket.StatusGoingAway, "the node is stopping")
			return
		case err != nil:
			_ = conn.Close(websocket.StatusPolicyViolation, string(proto.CodeOf(err)))
			return
		}
		if c.sendFrame(connected, conn, describePulse(pulse, cmp.Or(earlier, pulse), describeCluster(c.session.Cluster()))) != nil {
			return
		}
		earlier = pulse
		select {
		case <-ticker.C:
		case <-connected.Done():
		case <-c.ctx().Done():
		case <-c.session.Revoked():
		}
	}
}

// sendFrame waits for the answer to a ping. A write alone would succeed for as long as the system
// has buffers, and so keep the feed of a client that reads nothing for most of an hour.
func (c *call) sendFrame(ctx context.Context, conn *websocket.Conn, frame schema.Live) error {
	ctx, cancel := context.WithTimeout(ctx, c.feedLimits.stall)
	defer cancel()
	text, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	if err := conn.Write(ctx, websocket.MessageText, text); err != nil {
		return err
	}
	return conn.Ping(ctx)
}

func describePulse(pulse, earlier *proto.Pulse, cluster proto.ClusterInfo) schema.Live {
	rates := pulse.Since(earlier)
	milliseconds := func(quantile float64) *float64 {
		if d, known := rates.Latencies.Quantile(quantile); known {
			return new(float64(d.Microseconds()) / 1000)
		}
		return nil
	}
	return schema.Live{
		Time: pulse.Time.UTC(), Cluster: cluster,
		Traffic: schema.LiveTraffic{
			MessagesIn: rates.MessagesIn, MessagesOut: rates.MessagesOut, BytesIn: rates.BytesIn, BytesOut: rates.BytesOut,
			PublishP50: milliseconds(0.5), PublishP99: milliseconds(0.99),
		},
		Lag: schema.LiveLag{Total: pulse.Backlog.Lag, Unacked: pulse.Backlog.Unacked, Consumers: orEmpty(pulse.Backlog.Worst)},
	}
}

// withOfferedAuthorization returns a handshake as it would be if its browser could set headers.
func withOfferedAuthorization(r *http.Request) (*http.Request, error) {
	for offer := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if encoded, found := strings.CutPrefix(strings.TrimSpace(offer), schema.AuthorizationProtocol); found {
			value, err := base64.RawURLEncoding.DecodeString(encoded)
			if err != nil {
				return nil, badRequest("in a subprotocol, what follows %q must be base64url without padding", schema.AuthorizationProtocol)
			}
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", string(value))
			break
		}
	}
	return r, nil
}
