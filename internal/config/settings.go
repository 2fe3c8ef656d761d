package config

import (
	"crypto/tls"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/telemetry"
	"github.com/flotillamq/flotilla/proto"
)

const variablePrefix = "FLOTILLA_"

// The keys that rules refer to.
const (
	keyName             = "name"
	keyDataDir          = "data_dir"
	keyTag              = "tag"
	keyNATSAddr         = "nats_addr"
	keyQueueAddr        = "queue_addr"
	keyHTTPAddr         = "http_addr"
	keySQSAddr          = "sqs_addr"
	keyMonitorAddr      = "monitor_addr"
	keyAdvertise        = "advertise"
	keyNATSAdvertise    = "nats_advertise"
	keyClusterName      = "cluster_name"
	keyClusterAddr      = "cluster_addr"
	keyJoin             = "join"
	keyExpect           = "expect"
	keyClusterKey       = "cluster_key"
	keyClusterKeyFile   = "cluster_key_file"
	keyMaxPayload       = "nats_max_payload"
	keyMaxPending       = "nats_max_pending"
	keyMaxPendingTotal  = "nats_max_pending_total"
	keyMaxConnections   = "nats_max_connections"
	keyMaxSubscriptions = "nats_max_subscriptions"
	keyLogLevel         = "log_level"
	keyAdminAddr        = "admin_addr"
	keyProduction       = "production"
	keyMetricsPath      = "metrics_path"
	keyAllowedOrigins   = "allowed_origins"

	keySQSRequireAuth = "sqs_require_auth"
	keyRequireAuth    = "require_auth"
	keyAdminToken     = "admin_token"
	keyEncryptionKey  = "encryption_key"

	keyTLSCertFile     = "tls_cert_file"
	keyTLSKeyFile      = "tls_key_file"
	keyTLSPKCS12File   = "tls_pkcs12_file"
	keyTLSPassword     = "tls_pkcs12_password"
	keyTLSClientCAFile = "tls_client_ca_file"
	keyTLSClientCerts  = "tls_client_certs"
	keyTLSListeners    = "tls_listeners"
	keyNATSTLSFirst    = "nats_tls_first"
	keyNATSTLSFallback = "nats_tls_first_fallback"
	keyNATSTLSOptional = "nats_allow_non_tls"
	keyNATSAuthTimeout = "nats_auth_timeout"
	keyEncryptLoopback = "cluster_encrypt_loopback"

	keyOTLPEndpoint   = "otlp_endpoint"
	keyOTLPProtocol   = "otlp_protocol"
	keyOTLPHeaders    = "otlp_headers"
	keyOTLPCAFile     = "otlp_ca_file"
	keyOTLPSignals    = "otlp_signals"
	keyOTLPInterval   = "otlp_interval"
	keyOTLPTimeout    = "otlp_timeout"
	keyOTLPAttributes = "otlp_attributes"

	keyQueueCapacity       = "queue_capacity"
	keyQueueMaxQueues      = "queue_max_queues"
	keyQueueGC             = "queue_gc"
	keyQueueGCDurable      = "queue_gc_durable"
	keyQueueGCInterval     = "queue_gc_interval"
	keyQueueGCIdle         = "queue_gc_idle"
	keyQueueMaxMessageSize = "queue_max_message_size"
	keyQueueMaxConnections = "queue_max_connections"
	keyQueueIdleTimeout    = "queue_idle_timeout"
)

// kind is the shape of a setting's value. Help shows it after the flag's name.
type kind string

const (
	kindText    kind = "text"
	kindPath    kind = "path"
	kindAddress kind = "address"
	kindNumber  kind = "number"
	kindSize    kind = "size"
	kindPeriod  kind = "duration"
	kindList    kind = "list"
	kindSwitch  kind = "bool"
	kindSecret  kind = "secret" // refused on the command line
)

// setting is one key. Every source hands it text, so a value is spelled alike,
// and checked alike, in all of them.
type setting struct {
	key      string
	kind     kind
	fallback string // the default; without one, the field stays zero
	usage    string
	set      func(c *Config, text string) error
	get      func(c *Config) any
}

var settings = []*setting{
	define(keyName, kindText, "", "this node's name, unique in the cluster (default: the host name)",
		parseName, func(c *Config) *string { return &c.Name }),
	define(keyDataDir, kindPath, "data", "where the node keeps its data; locked against a second process",
		parsePath, func(c *Config) *string { return &c.DataDir }),
	define(keyTag, kindList, "", "a key:value label for placing streams; repeatable",
		listOf(parseTag), func(c *Config) *[]string { return &c.Tags }),

	define(keyNATSAddr, kindAddress, "127.0.0.1:4222", "listener for NATS and JetStream clients",
		parseListener, func(c *Config) *string { return &c.NATSAddr }),
	define(keyQueueAddr, kindAddress, "127.0.0.1:5672", "listener for MelonMQ clients and the SDKs",
		parseListener, func(c *Config) *string { return &c.QueueAddr }),
	define(keyHTTPAddr, kindAddress, "127.0.0.1:9090", "listener for the queue HTTP API, /metrics, /livez, /readyz, the /v1 API and the console",
		parseListener, func(c *Config) *string { return &c.HTTPAddr }),
	define(keyAdminAddr, kindAddress, off, "moves the operator routes from --http-addr to a listener of their own",
		optional(parseListener), func(c *Config) *string { return &c.AdminAddr }),
	define(keySQSAddr, kindAddress, "127.0.0.1:9324", "listener for SQS clients",
		parseListener, func(c *Config) *string { return &c.SQSAddr }),
	define(keyMonitorAddr, kindAddress, off, "listener for nats-server's /healthz, /varz, /jsz and /connz",
		parseListener, func(c *Config) *string { return &c.MonitorAddr }),
	define(keyClusterAddr, kindAddress, "127.0.0.1:"+defaultClusterPort, "listener for other nodes: gossip and replication",
		parseListener, func(c *Config) *string { return &c.ClusterAddr }),
	define(keyAdvertise, kindText, "", "the host that peers and clients should use (default: from the listeners)",
		optional(parseAdvertised), func(c *Config) *string { return &c.Advertise }),
	define(keyNATSAdvertise, kindText, "", "the host, or host:port, that NATS clients should use (default: --advertise)",
		optional(parseAdvertisedAddress), func(c *Config) *string { return &c.NATSAdvertise }),
	define("insecure", kindSwitch, "", "let clients without credentials connect from beyond loopback",
		parseSwitch, func(c *Config) *bool { return &c.Insecure }),
	define(keyProduction, kindSwitch, "", "refuse to start without authentication, TLS, a cluster key and three founders",
		parseSwitch, func(c *Config) *bool { return &c.Production }),
	define(keyAllowedOrigins, kindList, "", "web pages that may call the HTTP APIs, such as https://app.example",
		listOf(parseOrigin), func(c *Config) *[]string { return &c.AllowedOrigins }),
	define(keyMetricsPath, kindText, "/metrics", "the route of the Prometheus metrics on --http-addr, or off",
		parseRoute, func(c *Config) *string { return &c.MetricsPath }),

	define(keyRequireAuth, kindSwitch, "", "refuse clients without credentials, even while the cluster has none",
		parseSwitch, func(c *Config) *bool { return &c.requireAuth }),
	define(keyAdminToken, kindSecret, "", "a token that administers the cluster through this node",
		parseKeys, func(c *Config) *Keys { return &c.adminTokens }),
	define(keyAdminToken+fileSuffix, kindPath, "", "a file with tokens that administer the cluster through this node; or set FLOTILLA_ADMIN_TOKEN",
		optional(parsePath), func(c *Config) *string { return &c.adminTokenFile }),
	define(keyEncryptionKey, kindSecret, "", "the key that encrypts what the node stores",
		parseKeys, func(c *Config) *Keys { return &c.EncryptionKeys }),
	define(keyEncryptionKey+fileSuffix, kindPath, "", "a file with the keys that encrypt what the node stores, newest first; or set FLOTILLA_ENCRYPTION_KEY",
		optional(parsePath), func(c *Config) *string { return &c.EncryptionKeyFile }),

	define(keyTLSCertFile, kindPath, "", "the listeners' certificate and its issuers, in PEM; turns TLS on",
		optional(parsePath), func(c *Config) *string { return &c.tls.certFile }),
	define(keyTLSKeyFile, kindPath, "", "the certificate's private key, in PEM (default: in --tls-cert-file)",
		optional(parsePath), func(c *Config) *string { return &c.tls.keyFile }),
	define(keyTLSPKCS12File, kindPath, "", "the listeners' certificate and key, in PKCS#12; turns TLS on",
		optional(parsePath), func(c *Config) *string { return &c.tls.pkcs12File }),
	define(keyTLSPassword, kindSecret, "", "the password of the PKCS#12 file",
		parseKeys, func(c *Config) *Keys { return &c.tls.password }),
	define(keyTLSPassword+fileSuffix, kindPath, "", "a file with the password of --tls-pkcs12-file; or set FLOTILLA_TLS_PKCS12_PASSWORD",
		optional(parsePath), func(c *Config) *string { return &c.tls.passwordFile }),
	define(keyTLSClientCAFile, kindPath, "", "the authorities of clients' certificates, in PEM",
		optional(parsePath), func(c *Config) *string { return &c.tls.clientCAFile }),
	define(keyTLSClientCerts, kindText, "", "whether clients' certificates are required or optional (default: required, with --tls-client-ca-file)",
		parseClientCerts, func(c *Config) *tls.ClientAuthType { return &c.tls.clientCerts }),
	define(keyTLSListeners, kindList, "", "those of nats, queue, http, admin, sqs and monitor that speak TLS (default: all)",
		listOf(parseTLSListener), func(c *Config) *[]string { return &c.tls.listeners }),
	define(keyNATSTLSFirst, kindSwitch, "", "NATS clients begin with the TLS handshake, and not with the server's INFO",
		parseSwitch, func(c *Config) *bool { return &c.NATSTLSFirst }),
	define(keyNATSTLSFallback, kindPeriod, "", "with --nats-tls-first, a client that is silent for this long gets INFO first after all (default: never)",
		parseDuration, func(c *Config) *time.Duration { return &c.NATSTLSFirstFallback }),
	define(keyNATSTLSOptional, kindSwitch, "", "let NATS clients go without TLS",
		parseSwitch, func(c *Config) *bool { return &c.NATSTLSOptional }),
	define(keyNATSAuthTimeout, kindPeriod, "", "how long a NATS client may take to shake hands and log in (default: 10s)",
		parsePeriod, func(c *Config) *time.Duration { return &c.NATSAuthTimeout }),

	define(keyClusterName, kindText, "flotilla", "the cluster's name, as NATS clients see it",
		parseWord, func(c *Config) *string { return &c.ClusterName }),
	define(keyJoin, kindList, "", "comma-separated cluster addresses or DNS names; may include this node's own",
		listOf(parsePeer), func(c *Config) *[]string { return &c.Join }),
	define(keyExpect, kindNumber, "", "how many nodes found the cluster; 0 never founds one (default: 1, or 0 with --join)",
		parseCount, func(c *Config) *int { return &c.Expect }),
	define(keyClusterKey, kindSecret, "", "the key that nodes share",
		parseKeys, func(c *Config) *Keys { return &c.ClusterKeys }),
	define(keyClusterKeyFile, kindPath, "", "a file with the keys that nodes share, the one in use first; or set FLOTILLA_CLUSTER_KEY",
		optional(parsePath), func(c *Config) *string { return &c.ClusterKeyFile }),
	define(keyEncryptLoopback, kindSwitch, "", "encrypt the links to nodes on loopback too, as all others are",
		parseSwitch, func(c *Config) *bool { return &c.ClusterEncryptLoopback }),
	define("rebuild_after", kindPeriod, "10m", "how long a node may be offline before its replicas are rebuilt elsewhere; 0 never rebuilds",
		parseDuration, func(c *Config) *time.Duration { return &c.RebuildAfter }),

	define("min_free_bytes", kindSize, "128MB", "with less free disk space than this, the node takes no publishes",
		parseSize, func(c *Config) *int { return &c.MinFreeBytes }),
	define("max_memory", kindSize, "", "publishes are refused as the node nears this (default: 3/4 of the machine's or container's memory)",
		parseSize, func(c *Config) *int { return &c.MaxMemory }),
	define(proto.FileQuota.Setting, kindSize, off, "while the node's file streams hold more than this together, they refuse publishes",
		parseQuota, func(c *Config) **uint64 { return &c.MaxFileStore }),
	define(proto.MemoryQuota.Setting, kindSize, off, "while the node's memory streams hold more than this together, they refuse publishes",
		parseQuota, func(c *Config) **uint64 { return &c.MaxMemoryStore }),
	define("scrub_rate", kindSize, "8MB", "how much stored data is checked for damage each second",
		parseSize, func(c *Config) *int { return &c.ScrubRate }),
	define(keyMaxPayload, kindSize, "1MB", "the largest NATS message, header and body together; at most 8MB",
		parsePayloadSize, func(c *Config) *int { return &c.NATSMaxPayload }),
	define(keyMaxPending, kindSize, "64MB", "a NATS client that falls this far behind is cut off",
		parseSize, func(c *Config) *int { return &c.NATSMaxPending }),
	define(keyMaxPendingTotal, kindSize, "", "when NATS clients together fall this far behind, the slowest are cut off (default: 8 times --nats-max-pending, or 512MB if more, within 1/4 of --max-memory)",
		parseSize, func(c *Config) *int { return &c.NATSMaxPendingTotal }),
	define(keyMaxConnections, kindNumber, "65536", "how many NATS clients may be connected to this node",
		parseLimit, func(c *Config) *int { return &c.NATSMaxConnections }),
	define(keyMaxSubscriptions, kindNumber, "250000", "how many subscriptions one NATS connection may have",
		parseLimit, func(c *Config) *int { return &c.NATSMaxSubscriptions }),

	define("queue_max_deliveries", kindNumber, "5", "how often a queue delivers a message before giving up on it, unless declared otherwise",
		unsigned(parseLimit), func(c *Config) *uint64 { return &c.QueuePolicy.MaxDeliveries }),
	define("queue_ack_timeout", kindPeriod, "5m", "how long a queue waits for an ack before delivering again, unless declared otherwise",
		parsePeriod, func(c *Config) *time.Duration { return &c.QueuePolicy.AckTimeout }),
	define("queue_dedup_window", kindPeriod, "24h", "how long an exactlyOnce queue remembers a message's ID, unless declared otherwise",
		parsePeriod, func(c *Config) *time.Duration { return &c.QueuePolicy.DedupWindow }),
	define(keyQueueCapacity, kindNumber, "0", "publishers wait while a queue has this many messages, unless declared otherwise; 0 is no limit",
		unsigned(parseOptionalLimit), func(c *Config) *uint64 { return &c.QueuePolicy.Capacity }),
	define(keyQueueMaxQueues, kindNumber, "1000", "how many classic queues there may be; 0 is no limit",
		parseOptionalLimit, func(c *Config) *int { return &c.QueuePolicy.MaxQueues }),
	define(keyQueueGC, kindSwitch, "true", "delete classic queues that stay empty and without subscribers",
		parseSwitch, func(c *Config) *bool { return &c.QueuePolicy.GC }),
	define(keyQueueGCDurable, kindSwitch, "", "let --queue-gc delete durable queues too",
		parseSwitch, func(c *Config) *bool { return &c.QueuePolicy.GCDurable }),
	define(keyQueueGCInterval, kindPeriod, "1m", "how often --queue-gc looks for queues to delete",
		parsePeriod, func(c *Config) *time.Duration { return &c.QueuePolicy.GCInterval }),
	define(keyQueueGCIdle, kindPeriod, "5m", "how long a queue must have been unused for --queue-gc to delete it",
		parsePeriod, func(c *Config) *time.Duration { return &c.QueuePolicy.GCIdle }),
	define(keyQueueMaxMessageSize, kindSize, "1MB", "the largest body that a queue client may publish; at most 8MB",
		parsePayloadSize, func(c *Config) *int { return &c.QueueMaxMessageSize }),
	define(keyQueueMaxConnections, kindNumber, "10000", "how many clients may be connected to --queue-addr",
		parseLimit, func(c *Config) *int { return &c.QueueMaxConnections }),
	define(keyQueueIdleTimeout, kindPeriod, "30s", "a client of --queue-addr that is silent for this long is cut off",
		parsePeriod, func(c *Config) *time.Duration { return &c.QueueIdleTimeout }),

	define(keySQSRequireAuth, kindSwitch, "", "refuse SQS requests that no tenant's key has signed",
		parseSwitch, func(c *Config) *bool { return &c.SQS.RequireAuth }),
	define("sqs_url", kindText, "", "what SQS queue URLs start with (default: the caller's scheme, host and port)",
		optional(parseBaseURL), func(c *Config) *string { return &c.SQS.URL }),
	define("sqs_region", kindText, "us-east-1", "the region in SQS queues' ARNs",
		parseRegion, func(c *Config) *string { return &c.SQS.Region }),
	define("sqs_cooldown", kindPeriod, "1m", "the least time between two purges of an SQS queue, and before a deleted one's name is free; 0 is none",
		parseCooldown, func(c *Config) *time.Duration { return &c.SQS.Cooldown }),

	define(keyOTLPEndpoint, kindText, off, "the URL of an OpenTelemetry receiver for metrics and traces, such as http://collector:4318",
		parseOTLPEndpoint, func(c *Config) **url.URL { return &c.OTLP.Endpoint }),
	define(keyOTLPProtocol, kindText, OTLPOverHTTP, "what --otlp-endpoint speaks: http/protobuf or grpc",
		oneOf(OTLPOverHTTP, OTLPOverGRPC), func(c *Config) *string { return &c.OTLP.Protocol }),
	define(keyOTLPHeaders, kindSecret, "", "name=value headers for the OpenTelemetry receiver, between commas or lines",
		parseKeys, func(c *Config) *Keys { return &c.OTLP.HeaderLines }),
	define(keyOTLPHeaders+fileSuffix, kindPath, "", "a file with name=value headers for --otlp-endpoint; or set FLOTILLA_OTLP_HEADERS",
		optional(parsePath), func(c *Config) *string { return &c.OTLP.headerFile }),
	define(keyOTLPCAFile, kindPath, "", "the authorities of the certificate of --otlp-endpoint, in PEM (default: the system's)",
		optional(parsePath), func(c *Config) *string { return &c.OTLP.caFile }),
	define(keyOTLPSignals, kindList, "", "those of metrics and traces that go to --otlp-endpoint (default: both)",
		listOf(oneOf(OTLPMetrics, OTLPTraces)), func(c *Config) *[]string { return &c.OTLP.signals }),
	define(keyOTLPInterval, kindPeriod, "15s", "how often metrics go to --otlp-endpoint",
		parseOTLPInterval, func(c *Config) *time.Duration { return &c.OTLP.Interval }),
	define(keyOTLPTimeout, kindPeriod, "10s", "how long one export may take, with its retries",
		parsePeriod, func(c *Config) *time.Duration { return &c.OTLP.Timeout }),
	define("otlp_sample_ratio", kindNumber, "1", "the share, from 0 to 1, of clients' sampled traces that the node adds its spans to",
		parseRatio, func(c *Config) *float64 { return &c.OTLP.SampleRatio }),
	define(keyOTLPAttributes, kindList, "", "a key=value attribute of the node in what it exports, such as service.name=broker; repeatable",
		parseAttributes, func(c *Config) *map[string]string { return &c.OTLP.Attributes }),

	define(keyLogLevel, kindText, "info", "trace, debug, info, warn or error; SIGHUP reloads it",
		telemetry.ParseLevel, func(c *Config) *zerolog.Level { return &c.LogLevel }),
	define("log_format", kindText, "auto", "json, console, or auto for console on a terminal",
		telemetry.ParseFormat, func(c *Config) *telemetry.Format { return &c.LogFormat }),
}

func define[T any](key string, kind kind, fallback, usage string, parse func(string) (T, error), field func(*Config) *T) *setting {
	return &setting{
		key: key, kind: kind, fallback: fallback, usage: usage,
		set: func(c *Config, text string) (err error) {
			*field(c), err = parse(strings.TrimSpace(text))
			return err
		},
		get: func(c *Config) any { return *field(c) },
	}
}

func (s *setting) flag() string     { return strings.ReplaceAll(s.key, "_", "-") }
func (s *setting) variable() string { return variablePrefix + strings.ToUpper(s.key) }

// lookup returns the setting with that key, or nil.
func lookup(key string) *setting {
	if i := slices.IndexFunc(settings, func(s *setting) bool { return s.key == key }); i >= 0 {
		return settings[i]
	}
	return nil
}
