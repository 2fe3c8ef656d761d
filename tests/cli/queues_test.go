package cli

import (
	"testing"
)

func TestAClassicQueueFromStartToEnd(t *testing.T) {
	t.Parallel()
	const id = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
	fails(t, "queue send cli.jobs hello", `"cli.jobs" does not exist`)
	succeeds(t, "queue add cli.jobs --durable --exactly-once --dead-letter cli.dead --max-deliveries 3", "Replicas: 3", "Dead-letter queue: cli.dead", "Max deliveries: 3")
	fails(t, "queue add cli.jobs --partitions 2", "exists as a classic queue")
	succeeds(t, "consumer add cli~jobs _grp:audit") // as its first subscriber would
	succeeds(t, "queue send cli.jobs hello --id "+id, "Sent "+id+" to 1 queue")
	succeeds(t, "queue send cli.jobs again --id "+id, "is a duplicate")
	succeeds(t, "queue send cli.jobs")
	succeeds(t, "stream info cli~jobs", "Queue: cli.jobs (classic)", "Messages: 2")
	fails(t, "consumer rm cli~jobs _queue --yes", "holds the messages of queue")

	succeeds(t, "queue receive cli.jobs --count 5", id, "hello", "piped")
	succeeds(t, "queue info cli.jobs", "- 0 0 0 0 audit 0 2 0 0")
	succeeds(t, "queue purge cli.jobs --group audit --yes", "Purged 2 messages")
	succeeds(t, "queue rm cli.jobs --group audit --yes")
	fails(t, "queue receive cli.jobs --group audit", `has no group "audit"`)
	succeeds(t, "queue ls", "cli.jobs classic ok 0")
	succeeds(t, "queue rm cli.jobs --yes")
	fails(t, "queue info cli.jobs", "does not exist")
}

func TestAnExchangeFeedsQueuesOfBothModes(t *testing.T) {
	t.Parallel()
	succeeds(t, "queue add cli.events --partitions 2 --max-length 10", "Mode: stream")
	succeeds(t, "exchange add Logs --type topic", "Type: topic")
	succeeds(t, "exchange bind logs cli.events --key #")
	succeeds(t, "exchange bind logs cli.errors --key *.error")
	succeeds(t, "exchange info LOGS", "# cli.events *.error cli.errors")
	succeeds(t, "exchange send logs boom --key API.Error --partition 1", "to 2 queues")
	succeeds(t, "queue receive cli.errors", "boom")
	succeeds(t, "queue info cli.events", "OFFSET 0 0 0 1 0 1")

	succeeds(t, "exchange unbind logs cli.events --key #")
	fails(t, "exchange send logs lost --key api.info", "no binding matches")
	succeeds(t, "exchange ls", "Logs topic 1")
	succeeds(t, "exchange rm logs --yes")
	fails(t, "exchange send logs lost", "does not exist")
	succeeds(t, "queue rm cli.events --yes")
	succeeds(t, "queue rm cli.errors --yes")
}
