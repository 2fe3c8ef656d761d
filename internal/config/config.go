// Package config reads a node's settings from a file, FLOTILLA_* variables and
// flags, each of which overrides the one before. The file is YAML, a
// nats-server.conf or MelonMQ's appsettings.json. MelonMQ__* variables come between
// the file and ours.
//
// Invariants:
//   - A setting has one name: nats_addr in the file is FLOTILLA_NATS_ADDR and
//     --nats-addr. Names are permanent.
//   - A Config that Load returns is complete and valid.
//   - An error names the key and where its value came from, and never holds a
//     secret.
//   - Each key of another server's file takes effect, is named in a warning, or stops
//     the start. One that protects the server is never just warned of.
//   - A node that needs credentials takes guests only at the doors where the server
//     whose file it reads would. A reload never opens it.
//
// It is not for import outside Flotilla, and may change in any release.
package config

import (
	"crypto/tls"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/telemetry"
	"github.com/flotillamq/flotilla/proto"
)

// Config is a node's settings.
type Config struct {
	Name    string
	DataDir string
	Tags    []string // key:value

	// An address is host:port, or empty for a listener that is off.
	NATSAddr    string
	QueueAddr   string
	HTTPAddr    string
	AdminAddr   string // when off, the operator routes are on HTTPAddr
	SQSAddr     string
	MonitorAddr string // off unless NATSAddr is on
	ClusterAddr string // off only for a node that founds a cluster alone
	// HTTPYields means that nobody chose HTTPAddr's port, so any will do if it is taken.
	HTTPYields bool
	// Advertise is a host without a port or brackets, or empty.
	Advertise string
	// NATSAdvertise, unless empty, replaces it for NATS clients. It is host:port,
	// with an empty port for the listener's.
	NATSAdvertise string
	Insecure      bool

	ClusterName string
	// Join holds host:port pairs. A host may be a DNS name for many nodes.
	Join []string
	// Expect is the number of founders. With zero, the node never founds a cluster.
	Expect int
	// ExpectAmong is how many nodes Expect is a majority of, if it comes from the routes of
	// a nats-server.conf, or from MelonMQ's seeds. ExpectUnsure says that those do not list this node beside others.
	ExpectAmong  int
	ExpectUnsure bool
	// ClusterKeys are empty only for a node that founds a cluster alone. If
	// ClusterKeyFile is set, they were read from there.
	ClusterKeys    Keys
	ClusterKeyFile string
	// ClusterEncryptLoopback encrypts the links to nodes on this machine too.
	ClusterEncryptLoopback bool
	// RebuildAfter is how long a node may be offline before its replicas are
	// rebuilt elsewhere. With zero, they never are.
	RebuildAfter time.Duration

	// MinFreeBytes is the free disk space below which the node takes no publishes.
	MinFreeBytes int
	// MaxMemory is the memory that the node keeps within. Zero gives a share of the machine's.
	MaxMemory int
	// MaxFileStore and MaxMemoryStore bound the bytes of the node's replicas, by their
	// streams' storage. Nil is no bound, and zero admits nothing.
	MaxFileStore, MaxMemoryStore *uint64
	// ScrubRate is how many stored bytes a second are checked in the background.
	ScrubRate int
	// EncryptionKeys, unless empty, encrypt what the node stores.
	EncryptionKeys    Keys
	EncryptionKeyFile string

	NATSMaxPayload int // bytes in one message
	NATSMaxPending int // bytes waiting to be written to one client
	// NATSMaxPendingTotal is the same for all clients together. With zero, it follows NATSMaxPending and MaxMemory.
	NATSMaxPendingTotal  int
	NATSMaxConnections   int
	NATSMaxSubscriptions int // of one connection
	// NATSAuthTimeout bounds a client's handshake and login. Zero gives the default.
	NATSAuthTimeout time.Duration
	// NATSTLSFirst puts the handshake before INFO. A client that has not begun it within
	// NATSTLSFirstFallback, unless that is zero, gets INFO first after all.
	NATSTLSFirst         bool
	NATSTLSFirstFallback time.Duration
	// NATSTLSOptional lets clients go without TLS.
	NATSTLSOptional bool

	QueuePolicy         proto.QueuePolicy
	QueueMaxMessageSize int // bytes in one body
	QueueMaxConnections int
	QueueIdleTimeout    time.Duration
	// MetricsPath is the route of the Prometheus metrics, or empty for none.
	MetricsPath string
	// AllowedOrigins are the web pages that may call the queue HTTP API, as browsers name them.
	AllowedOrigins []string

	SQS  SQS
	OTLP OTLP

	Access Access
	// TLS has the settings of each listener that speaks it, by its door. That of HTTPAddr is proto.DoorQueueHTTP.
	TLS map[proto.Door]*tls.Config `json:"-"`
	// Production means that the start was held to the checks of that name.
	Production bool

	LogLevel  zerolog.Level
	LogFormat telemetry.Format

	// Warnings are for the log: what looks like a mistake, but need not stop a start.
	Warnings []string

	// Access and TLS are made of these.
	requireAuth    bool
	adminTokens    Keys
	adminTokenFile string
	tls            tlsSettings
	// guestsChosen is as in grants.
	guestsChosen bool
}

// Quotas returns those that are set.
func (c *Config) Quotas() proto.Quotas {
	quotas := proto.Quotas{}
	if c.MaxFileStore != nil {
		quotas[proto.FileQuota] = *c.MaxFileStore
	}
	if c.MaxMemoryStore != nil {
		quotas[proto.MemoryQuota] = *c.MaxMemoryStore
	}
	return quotas
}
