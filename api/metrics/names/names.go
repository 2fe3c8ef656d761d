// Package names defines every metric of Flotilla's own. The manual's reference is generated from it.
//
// Invariants:
//   - A name, its kind and its labels are permanent: dashboards and alerts rely on them.
//
// It is not for import outside Flotilla, and may change in any release.
package names

import "github.com/prometheus/client_golang/prometheus"

// Kind is a type of metric, as Prometheus spells it.
type Kind string

// The kinds.
const (
	Counter   Kind = "counter"
	Gauge     Kind = "gauge"
	Histogram Kind = "histogram"
)

// Family is one metric, with a series for each combination of its labels.
type Family struct {
	Name, Help string
	Kind       Kind
	Labels     []string
	Desc       *prometheus.Desc
}

// Section is a group of families in the manual.
type Section struct {
	Title    string
	Families []*Family
}

var (
	traffic = &Section{Title: "Traffic"}
	streams = &Section{Title: "Streams and consumers"}
	raft    = &Section{Title: "Replication"}
	node    = &Section{Title: "The node"}
	melonMQ = &Section{Title: "Queues, under MelonMQ's names"}
)

// Sections returns all families. They must not be modified.
func Sections() []*Section { return []*Section{traffic, streams, raft, node, melonMQ} }

func (s *Section) add(kind Kind, name, help string, labels ...string) *Family {
	f := &Family{Name: name, Help: help, Kind: kind, Labels: labels, Desc: prometheus.NewDesc(name, help, labels, nil)}
	s.Families = append(s.Families, f)
	return f
}

// Of this node's clients.
var (
	Connections     = traffic.add(Gauge, "flotilla_connections", "NATS and queue connections that are logged in.", "protocol")
	MessagesIn      = traffic.add(Counter, "flotilla_messages_in_total", "Messages that clients published, and that were accepted.", "protocol")
	MessageSize     = traffic.add(Histogram, "flotilla_message_size_bytes", "The sizes of those messages, headers included. Its sum is the bytes in.", "protocol")
	PublishDuration = traffic.add(Histogram, "flotilla_publish_duration_seconds", "The time from a publish's arrival until a majority had it on disk.", "protocol")
	PublishErrors   = traffic.add(Counter, "flotilla_publish_errors_total", "Publishes to a stream or a queue that failed, by the error's code.", "protocol", "code")
	MessagesOut     = traffic.add(Counter, "flotilla_messages_out_total", "Messages that were delivered to clients, or that they read.", "protocol")
	BytesOut        = traffic.add(Counter, "flotilla_bytes_out_total", "The bytes of those messages, headers included.", "protocol")
	Throttled       = traffic.add(Counter, "flotilla_throttled_total", "Times that a client was held up or refused by a tenant's rates (rate_limit), or held up by overload (backpressure).", "reason")
)

// Of the streams that this node leads.
var (
	StreamMessages     = streams.add(Gauge, "flotilla_stream_messages", "Messages that a stream holds.", "tenant", "stream")
	StreamBytes        = streams.add(Gauge, "flotilla_stream_bytes", "Bytes that a stream holds, as its limits count them.", "tenant", "stream")
	ConsumerLag        = streams.add(Gauge, "flotilla_consumer_lag_messages", "Messages that a durable consumer has yet to be sent, or a stream queue's group to commit.", "tenant", "stream", "consumer")
	ConsumerUnacked    = streams.add(Gauge, "flotilla_consumer_unacked_messages", "Messages that a durable consumer was sent, and has not acknowledged.", "tenant", "stream", "consumer")
	DeadLetters        = streams.add(Counter, "flotilla_dead_letters_total", "Messages that became dead letters in streams while this node led them.")
	DeadLettersWaiting = streams.add(Gauge, "flotilla_dead_letters_waiting", "Dead letters that have yet to reach their target, which may be full or missing.", "tenant", "stream")
	SeriesOmitted      = streams.add(Gauge, "flotilla_series_omitted", "Streams or consumers that are left out of this scrape, to bound its size.", "of")
)

// Of the Raft groups.
var (
	MetaHasLeader   = raft.add(Gauge, "flotilla_meta_has_leader", "1 if this node knows a leader of the meta group.")
	MetaIsLeader    = raft.add(Gauge, "flotilla_meta_is_leader", "1 if this node leads the meta group.")
	Replicas        = raft.add(Gauge, "flotilla_raft_replicas", "Replicas of streams on this node.")
	Leaders         = raft.add(Gauge, "flotilla_raft_leaders", "Streams that this node leads.")
	Leaderless      = raft.add(Gauge, "flotilla_raft_leaderless", "Replicas on this node that know no leader with a majority.")
	Elections       = raft.add(Counter, "flotilla_raft_elections_total", "Times that this node took the lead of the meta group or of a stream, hand-overs included and new streams not.", "group")
	ReplicaLag      = raft.add(Gauge, "flotilla_replica_lag_entries", "Log entries that a follower lacks, as its leader sees it.", "tenant", "stream", "replica")
	ReplicaCurrent  = raft.add(Gauge, "flotilla_replica_current", "1 if a follower is online and keeps up with its leader.", "tenant", "stream", "replica")
	ReplicasDamaged = raft.add(Gauge, "flotilla_replicas_damaged", "Replicas on this node that have stopped, or await a repair.")
	Repairs         = raft.add(Counter, "flotilla_repairs_total", "Repairs of a replica's files (store), of a replica that lost its log (rebuild), and of the meta group's files (meta).", "kind")
)

// Of the node.
var (
	BuildInfo         = node.add(Gauge, "flotilla_build_info", "Always 1.", "version")
	Ready             = node.add(Gauge, "flotilla_ready", "1 while /readyz answers 200.")
	Nodes             = node.add(Gauge, "flotilla_nodes", "The cluster's nodes that this one sees online, itself included, and offline.", "state")
	FsyncDuration     = node.add(Histogram, "flotilla_fsync_duration_seconds", "How long each sync of the write-ahead log took.")
	DiskFree          = node.add(Gauge, "flotilla_disk_free_bytes", "Free space on the data directory's disk.")
	Shortage          = node.add(Gauge, "flotilla_shortage", "1 while this node's streams refuse publishes for want of disk, memory, file_quota or memory_quota.", "resource")
	CertificateExpiry = node.add(Gauge, "flotilla_certificate_expiry_timestamp_seconds", "When the certificate of a listener with TLS expires.", "listener")
)

// Of this node's clients of the queue protocol, and of the whole cluster's stream queues.
var (
	QueuePublished    = melonMQ.add(Counter, "melonmq_messages_published_total", "Publishes that this node confirmed, by queue or exchange.", "queue", "source", "replicated")
	QueueMessageSize  = melonMQ.add(Histogram, "melonmq_message_size_bytes", "The bodies of confirmed publishes.", "queue", "source", "replicated")
	QueueConsumed     = melonMQ.add(Counter, "melonmq_messages_consumed_total", "Deliveries to this node's clients.", "queue", "source", "redelivered")
	QueueDuration     = melonMQ.add(Histogram, "melonmq_operation_duration_ms", "How long this node took to confirm a publish, or to hand on a delivery.", "operation", "queue", "source", "replicated", "redelivered")
	QueueErrors       = melonMQ.add(Counter, "melonmq_errors_total", "Requests that this node answered with an error.", "operation", "error_type", "queue")
	QueueOpened       = melonMQ.add(Counter, "melonmq_connections_opened_total", "Connections to the queue listener, from their login on.", "transport")
	QueueClosed       = melonMQ.add(Counter, "melonmq_connections_closed_total", "Those connections that have ended.", "transport")
	QueueReplications = melonMQ.add(Counter, "melonmq_cluster_replication_total", "Publishes that this node gave to a named queue's leader, by whether a majority confirmed them.", "operation", "target_node", "status")
	QueueGroupLag     = melonMQ.add(Gauge, "melonmq_stream_group_partition_lag", "Entries of a partition after a group's committed position, once it has committed in any.", "queue", "group", "partition")
	QueueWorstLag     = melonMQ.add(Gauge, "melonmq_stream_partition_lag_max", "The greatest lag of any group in a partition.", "queue", "partition")
	QueueUnroutable   = melonMQ.add(Counter, "flotilla_queue_unroutable_total", "Publishes to an exchange that reached no queue.")
)
