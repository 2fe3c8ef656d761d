package schema

import (
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// The WebSocket subprotocols of the live feed.
const (
	LiveProtocol = "flotilla.v1"
	// AuthorizationProtocol is for a browser, which cannot set a handshake's headers. It is followed
	// by the value of the Authorization header, in base64url without padding.
	AuthorizationProtocol = "authorization."
)

// Live is one frame of the live feed. It leaves out the work of a node that did not answer.
type Live struct {
	Time    time.Time         `json:"time"`
	Cluster proto.ClusterInfo `json:"cluster"`
	Traffic LiveTraffic       `json:"traffic"`
	Lag     LiveLag           `json:"lag"`
}

// LiveTraffic is a tenant's since the frame before, for each second.
type LiveTraffic struct {
	MessagesIn  float64 `json:"messages_in"`
	MessagesOut float64 `json:"messages_out"`
	BytesIn     float64 `json:"bytes_in"`
	BytesOut    float64 `json:"bytes_out"`
	// These are in milliseconds, and absent if nothing was published.
	PublishP50 *float64 `json:"publish_p50_ms,omitempty"`
	PublishP99 *float64 `json:"publish_p99_ms,omitempty"`
}

// LiveLag is what a tenant's consumers, or one stream's, have yet to do.
type LiveLag struct {
	Total     uint64              `json:"total"`
	Unacked   uint64              `json:"unacked"`
	Consumers []proto.ConsumerLag `json:"consumers"` // those furthest behind, in that order
}
