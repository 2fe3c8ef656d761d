package proto

// Limits that the replicated state machines enforce. Every member must decide
// alike, so they are part of the semantics version, and no setting changes them.
const (
	// MaxStreams and MaxDurableConsumers count over the whole cluster.
	MaxStreams          = 10_000
	MaxDurableConsumers = 100_000
	// MaxStreamConsumers counts one stream's consumers of both kinds.
	MaxStreamConsumers = 10_000
)
