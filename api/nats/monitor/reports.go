package monitor

import (
	"context"
	"net"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

type answer struct {
	Server server   `json:"server"`
	Stats  *stats   `json:"statsz,omitempty"`
	Data   any      `json:"data,omitempty"`
	Error  *refusal `json:"error,omitempty"`
}

type refusal struct {
	Status      int    `json:"code"`
	Description string `json:"description"`
}

func refuse(status int, description string) *answer {
	return &answer{Error: &refusal{status, description}}
}

type server struct {
	Name      string    `json:"name"`
	Host      string    `json:"host"`
	ID        string    `json:"id"`
	Cluster   string    `json:"cluster"`
	Version   string    `json:"ver"`
	Tags      []string  `json:"tags,omitempty"`
	JetStream bool      `json:"jetstream"`
	Time      time.Time `json:"time"`
}

func (m *Monitor) describeServer() server {
	info, self := m.config.Info(), m.config.Cluster.Self()
	host, _, err := net.SplitHostPort(self.Addresses.NATS)
	if err != nil {
		host = info.Host
	}
	return server{
		Name: info.ServerName, Host: host, ID: info.ServerID, Cluster: info.Cluster, Version: info.Version,
		Tags: self.Tags, JetStream: true, Time: time.Now().UTC(),
	}
}

// load is the part that STATSZ and VARZ share.
type load struct {
	Start            time.Time `json:"start"`
	Memory           uint64    `json:"mem"`
	Cores            int       `json:"cores"`
	MaxProcs         int       `json:"gomaxprocs"`
	CPU              float64   `json:"cpu"`
	Connections      int       `json:"connections"`
	TotalConnections uint64    `json:"total_connections"`
	Subscriptions    int       `json:"subscriptions"`
	SlowConsumers    uint64    `json:"slow_consumers"`
}

func (m *Monitor) describeLoad(door *Door) load {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	return load{
		Start: m.started, Memory: memory[0].Value.Uint64() - memory[1].Value.Uint64(),
		Cores: runtime.NumCPU(), MaxProcs: runtime.GOMAXPROCS(0), CPU: m.cpuPercent(),
		Connections: door.Connections, TotalConnections: door.TotalConnections,
		Subscriptions: door.Subscriptions, SlowConsumers: door.SlowConsumers,
	}
}

type stats struct {
	load
	Sent     Flow    `json:"sent"`
	Received Flow    `json:"received"`
	Routes   []route `json:"routes,omitempty"`
	// ActiveServers is how many answers a tool should wait for.
	ActiveServers int `json:"active_servers"`
}

type route struct {
	Name string `json:"name"`
}

func (m *Monitor) statsz(context.Context, *query) *answer {
	door := m.config.Door()
	out := &stats{
		load: m.describeLoad(&door), ActiveServers: 1,
		Sent: Flow{door.Traffic.OutMessages, door.Traffic.OutBytes}, Received: Flow{door.Traffic.InMessages, door.Traffic.InBytes},
	}
	for _, node := range m.onlinePeers() {
		out.Routes = append(out.Routes, route{node.Name})
		if node.Addresses.NATS != "" {
			out.ActiveServers++
		}
	}
	return &answer{Stats: out}
}

func (m *Monitor) onlinePeers() (peers []proto.NodeInfo) {
	self := m.config.Cluster.Self().ID
	for _, node := range m.config.Cluster.Cluster().Nodes {
		if node.Online && node.ID != self {
			peers = append(peers, node)
		}
	}
	return peers
}
