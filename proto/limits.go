package proto

// Limits that the replicated state machines enforce. Every member must decide
// alike, so they are part of the semantics version, and no setting changes them.
const (
	// MaxStreams and MaxDurableConsumers count over the whole cluster.
	MaxStreams          = 10_000
	MaxDurableConsumers = 100_000
	// MaxStreamConsumers counts one stream's consumers of both kinds.
	MaxStreamConsumers = 20_000
)

// These keep a stream's state, which is saved whole at each checkpoint, below the
// 2 GiB that one can hold.
const (
	// MaxStreamConsumerBytes bounds its consumers' configurations together.
	MaxStreamConsumerBytes = 64 << 20
	// MaxStreamSessions counts the gateways' sessions of the last ten minutes.
	MaxStreamSessions = 10_000
	// MaxStreamIDBytes bounds the message ids within the duplicate window. Each
	// counts about 14 bytes beyond its own.
	MaxStreamIDBytes = 640 << 20
	// A subject counts 32 bytes beyond its name, and 5 for each message, up to an
	// average of 64. A stream takes no new subject at the first of these sizes,
	// and no message at the second.
	MaxStreamNewSubjectBytes = 448 << 20
	MaxStreamSubjectBytes    = 640 << 20
	// MaxStreamPending counts deliveries that await a verdict, and
	// MaxStreamExhausted messages that have had their last without one. At either,
	// a consumer that has more than its share gets nothing new.
	MaxStreamPending   = 2_000_000
	MaxStreamExhausted = 5_000_000
	// MaxStreamBacklog counts the messages that consumers which start at the last
	// of each subject have yet to be sent.
	MaxStreamBacklog = 16_000_000
	// MaxStreamTimers counts delayed messages, TTLs and schedules together, and
	// MaxStreamDelayed each delayed message once for every consumer that awaits it.
	MaxStreamTimers  = 10_000_000
	MaxStreamDelayed = 50_000_000
	// MaxStreamLetters counts the outbox. At it, a consumer with letters there gets
	// nothing new, and expired messages wait.
	MaxStreamLetters = 100_000
	// MaxStreamInLine counts the messages that wait for their ordering key. A
	// consumer looks no further ahead once it has more than its share, or MaxInLine.
	MaxStreamInLine = 2_000_000
	MaxInLine       = 250_000
	// MaxStreamSenders counts the streams whose letters one remembers. Beyond it, the
	// one that has been silent longest is forgotten.
	MaxStreamSenders = 2 * MaxStreams

	// MaxQueueMembers counts a queue's subscribers, and MaxQueueGroups a stream queue's groups.
	MaxQueueMembers = 20_000
	MaxQueueGroups  = 1000
)
