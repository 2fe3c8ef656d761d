package monitor

import (
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto/natswire"
)

type variables struct {
	ID           string   `json:"server_id"`
	Name         string   `json:"server_name"`
	Version      string   `json:"version"`
	Proto        int      `json:"proto"`
	Go           string   `json:"go"`
	Host         string   `json:"host"`
	Port         int      `json:"port"`
	ConnectURLs  []string `json:"connect_urls,omitempty"`
	AuthRequired bool     `json:"auth_required,omitempty"`
	TLSRequired  bool     `json:"tls_required,omitempty"`
	TLSVerify    bool     `json:"tls_verify,omitempty"`
	HTTPHost     string   `json:"http_host"`
	HTTPPort     int      `json:"http_port"`
	Tags         []string `json:"tags,omitempty"`

	MaxConnections   int           `json:"max_connections"`
	MaxSubscriptions int           `json:"max_subscriptions"`
	MaxControlLine   int           `json:"max_control_line"`
	MaxPayload       int           `json:"max_payload"`
	MaxPending       int           `json:"max_pending"`
	PingInterval     time.Duration `json:"ping_interval"`
	MaxPings         int           `json:"ping_max"`
	WriteDeadline    time.Duration `json:"write_deadline"`

	Cluster   clusterVariables   `json:"cluster"`
	JetStream jetStreamVariables `json:"jetstream"`

	Now        time.Time `json:"now"`
	Uptime     string    `json:"uptime"`
	Configured time.Time `json:"config_load_time"`
	load
	Counts
	Routes    int `json:"routes"`
	Remotes   int `json:"remotes"`
	LeafNodes int `json:"leafnodes"`
}

type clusterVariables struct {
	Name   string   `json:"name"`
	Host   string   `json:"addr,omitempty"`
	Port   int      `json:"cluster_port,omitempty"`
	Routes []string `json:"urls,omitempty"`
}

type jetStreamVariables struct {
	Config capacity  `json:"config"`
	Stats  usage     `json:"stats"`
	Meta   metaGroup `json:"meta"`
}

func (m *Monitor) varz(ctx context.Context, _ *query) *answer {
	door, info, node, peers := m.config.Door(), m.config.Info(), &m.config.Node, len(m.onlinePeers())
	js, _, _ := m.describeJetStream(ctx, &door) // the rest is of use without the replicas
	return &answer{Data: &variables{
		ID: info.ServerID, Name: info.ServerName, Version: info.Version, Proto: info.Proto, Go: info.Go,
		Host: info.Host, Port: info.Port, ConnectURLs: info.ConnectURLs, Tags: m.config.Cluster.Self().Tags,
		AuthRequired: info.AuthRequired, TLSRequired: info.TLSRequired, TLSVerify: info.TLSVerify,
		HTTPHost: node.Monitor.Host, HTTPPort: node.Monitor.Port,

		MaxConnections: door.MaxConnections, MaxSubscriptions: door.MaxSubscriptions, MaxControlLine: natswire.MaxControlLine,
		MaxPayload: info.MaxPayload, MaxPending: door.MaxPending,
		PingInterval: door.PingInterval, MaxPings: door.MaxPings, WriteDeadline: door.WriteDeadline,

		Cluster:   clusterVariables{info.Cluster, node.Cluster.Host, node.Cluster.Port, node.Join},
		JetStream: jetStreamVariables{js.Config, js.usage, js.Meta},

		Now: time.Now().UTC(), Uptime: span(time.Since(m.started)), Configured: m.started,
		load: m.describeLoad(&door), Counts: door.Traffic, Routes: peers, Remotes: peers,
	}}
}
