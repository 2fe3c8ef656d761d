package differential

// intended lists every way in which Flotilla's answers may differ from
// nats-server's. Keep each pattern as narrow as its reason.
var intended = []difference{
	{
		topic: "Version", nats: "2.15.3, API level 5", flotilla: "2.12.0, API level 2",
		reason: "Clients choose features by these, so Flotilla claims only what it has in full",
		seen: []pattern{
			{field: `metadata\._nats\.(ver|level)$`, ours: `^"2(\.12\.0)?"$`},
			{field: `^(api\.level|api_lvl|version)$`, ours: `^(2|"2\.12\.0")$`},
		},
	},
	{
		topic:    "Fast batches, `eob` commits, message tracing, consumer reset, the `flow_control` ack policy, `external` streams, and the subjects that evacuate, move, rescue or purge an account",
		nats:     "Served",
		flotilla: "Refused by name. `allow_batched` is only kept, so that `nats bench` can make its stream",
		reason:   "They belong to later API levels, to accounts or to leaf nodes",
		seen: []pattern{
			{scenario: `^LaterAPI`, field: `^error$`, ours: `not supported by Flotilla`},
			{scenario: `^LaterAPI`, field: `^type$`, ours: `system_response`},
			{step: `"allow_batched"`, field: `_nats\.req\.level$`, ours: `^"0"$`},
		},
	},
	{
		topic: "`Nats-Msg-Deliver-After`, and `flotilla.*` metadata", nats: "Stored and ignored", flotilla: "Checked and obeyed",
		reason: "They are Flotilla's extensions",
		seen:   []pattern{{scenario: `^Extensions`, field: `^(error|num_pending)$`}},
	},
	{
		topic: "The description of a bad request, bad JSON or mapping, or a failed placement", nats: "Often general, such as `bad request`",
		flotilla: "Names the cause in its own words, under the same status and number",
		reason:   "The caller can mend the request",
		seen: []pattern{
			{field: `^error$`, ours: `^"400/10003 `, theirs: `^"400/10003 bad request"$`},
			{field: `^error$`, ours: `^"400/10025 invalid JSON`, theirs: `^"400/10025 invalid JSON`},
			{field: `^error$`, ours: `^"400/10005 .* suitable nodes`, theirs: `^"400/10005 no suitable peers`},
			{field: `^error$`, ours: `^"400/10040 peer not a member: `, theirs: `^"400/10040 peer not a member"$`},
			{field: `^error$`, ours: `^"503/10075 peer remap failed: `, theirs: `^"503/10075 peer remap failed"$`},
			{field: `^error$`, ours: `^"400/101(46|56) .*index out of range in \$2"$`, theirs: `^"400/101(46|56) .*index out of range in \$2: \[2\]"$`},
			{field: `header\.Description$`, ours: `^"Bad Request - `, theirs: `^"Bad Request( - unexpected end of JSON input)?"$`},
		},
	},
	{
		topic: "An error's other fields", nats: "Zero values, such as `\"total\":0`", flotilla: "Only `type` and `error`",
		reason: "They say nothing",
		seen: []pattern{
			{field: `^beside the error\.`, ours: `^\(absent\)$`, theirs: `^(0|false|null|\[\]|""|"0001-01-01T00:00:00Z")$`},
		},
	},
	{
		topic: "Deleting a message that is not there", nats: "400/10043 or 500/10057, by where the sequence lies", flotilla: "400/10043, or 400/10003 for sequence 0",
		reason: "One cause has one error",
		seen:   []pattern{{step: `^STREAM\.MSG\.DELETE`, field: `^error$`, ours: `^"400/100(43|03) `, theirs: `^"500/10057 (stream store EOF|no message found)"$`}},
	},
	{
		topic: "A message larger than the stream's `max_bytes`", nats: "Acknowledged, and then dropped with every other message", flotilla: "Refused with 503/10077",
		reason: "One publish should not empty a stream",
		seen:   []pattern{{scenario: `^MessageBeyondMaxBytes`, field: `^error$`, ours: `^"503/10077 `}},
	},
	{
		topic: "A stream's configuration without `name`", nats: "Refused with 400/10056", flotilla: "Takes the name in the subject",
		reason: "Nothing is in doubt",
		seen:   []pattern{{step: `^STREAM\.CREATE\.~ \{\}$`, field: `^error$`, ours: `absent`}},
	},
	{
		topic: "An unknown field in a pull; a consumer without `config`; some cycles of sources; `wildcard(0)`; the time zone `Local`", nats: "Accepted", flotilla: "Refused",
		reason: "A mistake is reported when it is made",
		seen: []pattern{
			{step: `^CONSUMER\.MSG\.NEXT.*"bogus"`},
			{field: `^error$`, ours: `^"400/10078 `, theirs: `absent`},
			{step: `wildcard\(0\)|Time-Zone: Local`, field: `^error$`, theirs: `absent`},
			{scenario: `^SourceCycles`, step: `^STREAM\.UPDATE\.~ `, field: `^error$`, ours: `detected cycle`},
		},
	},
	{
		topic: "A `no_wait` pull that is partly filled", nats: "Ends with 404 on one replica, and 408 on three", flotilla: "Ends with 408",
		reason: "Replication changes no answer",
		seen:   []pattern{{scenario: `^PartialBatchWithoutWaiting/R1`, field: `^2\.header\.`}},
	},
	{
		topic: "A write over a key of a full stream that discards new messages", nats: "Refused on three replicas, and on one if it is larger", flotilla: "Stored if it fits",
		reason: "The message that it replaces makes room",
		seen:   []pattern{{scenario: `^ReplaceInFullStream`, field: `^error$`, ours: `absent`, theirs: `^"503/10077 `}},
	},
	{
		topic: "A rollup in a full stream, or an update that lowers two limits", nats: "The oldest messages are dropped first",
		flotilla: "The rollup, or the limit per subject, makes room first",
		reason:   "No message is dropped without need",
		seen:     []pattern{{scenario: `^OrderOfLimits`, field: `^error$`, ours: `absent`, theirs: `^"404/10037 `}},
	},
	{
		topic: "An atomic batch, or a pull, and its connection", nats: "Another connection may finish the batch, and a pull lasts as long as its inbox",
		flotilla: "Each ends with the connection that began it",
		reason:   "What a connection holds is bounded, and freed with it",
		seen: []pattern{
			{scenario: `^BatchOverTwoConnections`, field: `^error$`, theirs: `absent`},
			{scenario: `^PullForAnotherConnection`, field: `^num_waiting$`, ours: `^0$`},
		},
	},
	{
		topic: "`max_bytes`", nats: "Reserves that much storage", flotilla: "Is only a limit",
		reason: "Streams share a disk, which is watched as a whole",
		seen:   []pattern{{scenario: `^AccountInfo`, field: `^reserved_(memory|storage)$`, ours: `^0$`}},
	},
	{
		topic: "`+TERM` under the ack policy `all`", nats: "Also acknowledges every earlier message", flotilla: "Ends that message alone",
		reason: "Giving up on one message does not say that the others were handled",
		seen:   []pattern{{scenario: `^TermUnderAckAll`, field: `^(ack_floor\.\w+_seq|num_ack_pending)$`}},
	},
	{
		topic: "`ack_floor`", nats: "Moves only with an acknowledgement", flotilla: "Also passes the messages that the consumer does not want, and the sequences that redeliveries used",
		reason: "It is worked out from what is pending",
		seen: []pattern{
			{scenario: `^(FloorUnderAFilter|RandomConsumers|WorkQueue|InterestRetention)`, field: `^ack_floor\.(stream|consumer)_seq$`, greater: true},
			// A replicated consumer's floor is set just after its creation is answered.
			{scenario: `/R3$`, step: `^CONSUMER\.CREATE`, field: `^ack_floor\.stream_seq$`, theirs: `^0$`},
		},
	},
	{
		topic: "Deleting or purging a message that awaits its ack", nats: "Counts as `+TERM`, and a partial purge moves `delivered`", flotilla: "The consumer only forgets it",
		reason: "No client gave a verdict, or got a delivery",
		seen:   []pattern{{scenario: `^PurgeUnderAConsumer`, step: `^CONSUMER\.INFO`, field: `^(ack_floor\.last_active|\w+\.stream_seq)$`}},
	},
	{
		topic: "`last` or `last_per_subject` when nothing matches", nats: "`delivered` starts before the stream's last sequence", flotilla: "At the last",
		reason: "It is where a consumer of new messages starts",
		seen:   []pattern{{scenario: `^LastOfNothing`, step: `^CONSUMER\.CREATE`, field: `\.stream_seq$`, greater: true}},
	},
	{
		topic: "`last` without a filter, after the newest message was deleted", nats: "Starts with nothing", flotilla: "Starts with the newest that is left",
		reason: "Both do so under a filter",
		seen:   []pattern{{scenario: `^LastOfNothing`, step: `"unfiltered"`, field: `^(num_pending|\w+\.stream_seq)$`}},
	},
	{
		topic: "A message that has used up `max_deliver`", nats: "Stays in `num_redelivered`", flotilla: "Leaves it",
		reason: "The consumer keeps no state for a message that it has given up",
		seen:   []pattern{{scenario: `^MaxDeliver`, field: `^num_redelivered$`, ours: `^0$`}},
	},
	{
		topic: "`Nats-Last-Stream` in a filtered consumer's heartbeat", nats: "The last sequence that it has looked at", flotilla: "The last that it has sent",
		reason: "It then agrees with the consumer's `delivered`",
		seen:   []pattern{{scenario: `^PushHeartbeats`, field: `Nats-Last-Stream$`, ours: `^"3"$`, theirs: `^"4"$`}},
	},
	{
		topic: "A push delivery or a republished message that a stream captures", nats: "Stored as it is", flotilla: "Gains a `Flotilla-Via` header",
		reason: "It ends a loop of consumers and streams",
		seen: []pattern{
			{scenario: `^PushIntoAStream`, field: `^state\.bytes$`, greater: true},
			{scenario: `^(PushIntoAStream|Republish)`, field: `^message\.hdrs$`, ours: `Flotilla-Via: ~`},
		},
	},
	{
		topic: "`cluster` in a stream's or consumer's information", nats: "Names the accounts of its traffic. A single replica has no `raft_group`, and an ephemeral consumer has one replica",
		flotilla: "No accounts, always a `raft_group`, and a consumer has its stream's replicas",
		reason:   "A stream and its consumers are one replicated group",
		seen: []pattern{
			{field: `cluster\.(system|traffic)_account$`, ours: `absent`},
			{field: `cluster\.raft_group$`, theirs: `absent`},
			{scenario: `^(EphemeralConsumers|ConsumerLife)/R3`, step: `ephemeral|"name":"wild"`, field: `^cluster\.replicas\.`, theirs: `absent`},
		},
	},
	{
		topic: "Lists", nats: "No names are `null`; a page past the end has `total` 0; a missing stream has an empty `CONSUMER.LIST`",
		flotilla: "`[]`; the true total; 404/10059",
		reason:   "Every list behaves alike, and nats-py needs `[]`",
		seen: []pattern{
			{step: `^STREAM\.NAMES`, field: `^streams$`, ours: `^\[\]$`, theirs: `^null$`},
			{step: `^(STREAM|CONSUMER)\.LIST.*"offset":[39]`, field: `^total$`, theirs: `^0$`},
			{step: `^CONSUMER\.LIST`, field: `^error$`, ours: `^"404/10059 `, theirs: `absent`},
		},
	},
	{
		topic: "A stream that never had a message", nats: "Lists sequence 0 as deleted, and has `first_seq` 1 once purged", flotilla: "Lists none, and stays at 0",
		reason: "Nothing has happened to it",
		seen: []pattern{
			{field: `^state\.first_seq$`, ours: `^0$`, theirs: `^1$`},
			{field: `^state\.deleted\.0$`, ours: `absent`, theirs: `^0$`},
			{field: `^state\.num_deleted$`, ours: `absent`, theirs: `^1$`, step: `"deleted_details"`},
		},
	},
	{
		topic: "A consumer's `config`", nats: "Echoes the request", flotilla: "Always has `name`, lacks a zero `pause_until`, and counts a pause in `_nats.req.level`",
		reason: "It is written from what is in force",
		seen: []pattern{
			{scenario: `^EphemeralConsumers`, field: `^config\.name$`, theirs: `absent`},
			{field: `config\.pause_until$`, ours: `absent`, theirs: `^"0001-`},
			{scenario: `^ConsumerUpdates`, field: `_nats\.req\.level$`, ours: `^"1"$`, theirs: `^"0"$`},
		},
	},
	{
		topic: "A consumer's `last_active` times", nats: "Forgotten at a restore or an election, and not moved by `-NAK` or `+WPI`",
		flotilla: "Kept, and moved by every verdict",
		reason:   "They are replicated, and decide when the consumer is idle",
		seen: []pattern{
			{scenario: `^(BackupAndRestore|StepDown)`, field: `\.last_active$`, theirs: `absent`},
			{step: `^CONSUMER\.INFO`, field: `^ack_floor\.last_active$`, theirs: `absent`},
		},
	},
}
