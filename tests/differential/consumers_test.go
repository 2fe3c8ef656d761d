package differential

import (
	"fmt"
	"strings"
	"testing"
)

// tryConsumers creates a consumer with each row's settings.
func (s *side) tryConsumers(table string) {
	for i, settings := range lines(table) {
		s.putConsumer(fmt.Sprint("c", i), settings)
	}
}

func TestConsumerLife(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a.x b")
		put := func(path, action, settings string) fields {
			return s.api("CONSUMER."+path, fmt.Sprintf(`{"action":%q,"config":{%s},"stream_name":"~"}`, action, settings))
		}
		put("CREATE.~.c", "update", `"durable_name":"c"`)
		put("CREATE.~.c", "create", `"durable_name":"c"`)
		put("CREATE.~.c", "create", `"durable_name":"c","name":"c","max_deliver":-1,"metadata":{"_nats.req.level":"0"}`)
		put("CREATE.~.c", "create", `"durable_name":"c","description":"other"`)
		put("CREATE.~.c", "update", `"durable_name":"c","description":"other"`)
		put("DURABLE.CREATE.~.old", "", `"durable_name":"old"`)
		put("CREATE.~.wild.~.a.>", "", `"name":"wild","filter_subject":"~.a.>","inactive_threshold":600000000000`)

		put("DURABLE.CREATE.~.x", "", `"durable_name":"y"`)
		put("DURABLE.CREATE.~.x", "", ``)
		put("CREATE.~", "", `"durable_name":"x"`)
		put("CREATE.~.x", "", `"durable_name":"x","name":"y"`)
		put("CREATE.~.x.~.a", "", `"name":"x","filter_subject":"~.b"`)
		put("CREATE.~.x.~.a", "", `"name":"x","filter_subjects":["~.a","~.b"]`)
		s.api("CONSUMER.CREATE.~.x", `{"stream_name":"other","config":{"name":"x"}}`)
		s.api("CONSUMER.CREATE.~.x", `{"stream_name":"~"}`)

		s.read("CONSUMER.NAMES.~", "")
		s.api("CONSUMER.DELETE.~.c", "")
		s.consumerInfo("c")
		s.api("CONSUMER.DELETE.~.c", "")
		s.streamInfo("~")
	})
}

func TestEphemeralConsumers(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a")
		create := func(settings string) string {
			created := s.ask(s.conn, "$JS.API.CONSUMER.CREATE.~", `{"stream_name":"~","config":{`+settings+`}}`)
			name := flatten(created).text("name")
			s.alias(name, "<ephemeral>")
			s.need(s.note("create an ephemeral consumer with "+settings, created))
			s.settle()
			return name
		}
		s.fetch(create(""), 1)
		s.awaitField("CONSUMER.INFO.~."+create(`"inactive_threshold":200000000`), "error", `"404/10014 consumer not found"`)
	})
}

func TestConsumerSettings(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b a c b")
		s.tryConsumers(`
			"description":"defaults"
			"ack_policy":"explicit"
			"ack_policy":"all","ack_wait":5000000000,"max_deliver":3,"max_ack_pending":-1,"max_waiting":7
			"ack_policy":"explicit","backoff":[1000000000,2000000000],"ack_wait":9000000000,"max_deliver":5
			"max_batch":5,"max_expires":1000000000,"max_bytes":1000,"inactive_threshold":600000000000
			"num_replicas":1,"mem_storage":true,"metadata":{"a":"b"},"sample_freq":"50%","headers_only":true
			"filter_subject":"~.a"
			"filter_subjects":["~.a"]
			"filter_subjects":["~.b","~.a"]
			"filter_subject":"elsewhere"
			"deliver_policy":"last"
			"deliver_policy":"last","filter_subject":"~.a"
			"deliver_policy":"new"
			"deliver_policy":"last_per_subject","filter_subject":"~.>"
			"deliver_policy":"by_start_sequence","opt_start_seq":3
			"deliver_policy":"by_start_sequence","opt_start_seq":50
			"deliver_policy":"by_start_time","opt_start_time":"2020-01-01T00:00:00Z"
			"deliver_policy":"by_start_time","opt_start_time":"2200-01-01T00:00:00Z"
			"replay_policy":"original"
			"deliver_subject":"~push"
			"deliver_subject":"~push","deliver_group":"g","ack_policy":"explicit","rate_limit_bps":8000
			"deliver_subject":"~push","flow_control":true,"idle_heartbeat":1000000000
			"pause_until":"0001-01-01T00:00:00Z"
			"pause_until":"2200-01-01T00:00:00Z"
			"ack_policy":"explicit","priority_policy":"pinned_client","priority_groups":["g"]
			"ack_policy":"explicit","priority_policy":"overflow","priority_groups":["g"]
			"ack_policy":"explicit","priority_policy":"prioritized","priority_groups":["g"]
			"filter_subjects":null,"backoff":null,"opt_start_time":null,"metadata":null,"deliver_subject":null
			"max_deliver":-5,"max_waiting":0`)
	})
}

func TestBadConsumerSettings(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.putConsumer("a/b")
		s.tryConsumers(`
			"filter_subject":"~..a"
			"filter_subject":"~.a","filter_subjects":["~.b"]
			"filter_subjects":["~.a","~.*"]
			"filter_subjects":["~.a","~.a"]
			"filter_subjects":["~.a",""]
			"opt_start_seq":3
			"deliver_policy":"by_start_sequence"
			"deliver_policy":"by_start_time"
			"deliver_policy":"new","opt_start_time":"2020-01-01T00:00:00Z"
			"deliver_policy":"last_per_subject"
			"ack_policy":"bogus"
			"ack_policy":"explicit","ack_wait":-1
			"ack_policy":"explicit","backoff":[-1]
			"ack_policy":"explicit","backoff":[1000000000,1000000000,1000000000],"max_deliver":2
			"max_waiting":-1
			"max_batch":-1
			"max_expires":10
			"num_replicas":3
			"num_replicas":-1
			"sample_freq":"often"
			"rate_limit_bps":1000
			"idle_heartbeat":1000000000
			"flow_control":true
			"deliver_subject":"~push","max_waiting":5
			"deliver_subject":"~push","max_ack_pending":5
			"deliver_subject":"~push","flow_control":true
			"deliver_subject":"~push","idle_heartbeat":1000
			"deliver_subject":"~push.*"
			"deliver_subject":"~.loop"
			"deliver_subject":"~push","priority_policy":"overflow","priority_groups":["g"]
			"priority_policy":"overflow"
			"priority_groups":["g"]
			"priority_policy":"overflow","priority_groups":[""]
			"priority_policy":"overflow","priority_groups":["not valid"]
			"priority_timeout":1000000000`)
		s.putConsumer("long", fmt.Sprintf(`"description":%q`, strings.Repeat("d", 4097)))
		s.api("CONSUMER.CREATE.~.p", `{"stream_name":"~","pedantic":true,"config":{"name":"p","backoff":[5],"ack_wait":7}}`)
	})
}

func TestConsumerUpdates(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b a")
		for i, change := range lines(`
			=> "deliver_policy":"new"
			=> "ack_policy":"all"
			=> "replay_policy":"original"
			=> "max_waiting":5
			=> "deliver_subject":"~push"
			=> "mem_storage":true
			=> "filter_subject":"~.a","description":"d","max_batch":3,"headers_only":true,"metadata":{"a":"b"}
			"ack_policy":"explicit" => "ack_policy":"explicit","ack_wait":1000000000,"max_deliver":2,"max_ack_pending":1
			"deliver_policy":"by_start_sequence","opt_start_seq":1 => "deliver_policy":"by_start_sequence","opt_start_seq":2
			"deliver_policy":"by_start_time","opt_start_time":"2020-01-01T00:00:00Z" => "deliver_policy":"by_start_time","opt_start_time":"2020-01-02T00:00:00Z"
			"deliver_subject":"~push" =>
			"deliver_subject":"~push" => "deliver_subject":"~other"
			"deliver_subject":"~push" => "deliver_subject":"~push","idle_heartbeat":1000000000
			"deliver_subject":"~push","idle_heartbeat":1000000000 => "deliver_subject":"~push","idle_heartbeat":1000000000,"flow_control":true
			"pause_until":"2200-01-01T00:00:00Z" =>`) {
			name := fmt.Sprint("c", i)
			before, after, _ := strings.Cut(change, "=>")
			s.consumer(name, strings.TrimSpace(before))
			s.putConsumer(name, strings.TrimSpace(after))
		}
	})
}

func TestConsumerLimits(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"max_consumers":2,"consumer_limits":{"max_ack_pending":5,"inactive_threshold":600000000000}`)
		s.tryConsumers(`
			"ack_policy":"explicit","max_ack_pending":6
			"inactive_threshold":700000000000
			"ack_policy":"explicit"
			"ack_policy":"explicit","max_ack_pending":4
			"description":"one too many"`)
		s.update("~", `"max_consumers":2,"consumer_limits":{"max_ack_pending":4,"inactive_threshold":600000000000}`)
	})
}

func TestPendingIsExact(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b c a b c a d")
		s.api("STREAM.MSG.DELETE.~", `{"seq":4}`)
		starts := lines(`
			"filter_subjects":["~.a","~.c"]
			"deliver_policy":"last_per_subject","filter_subject":"~.*"
			"deliver_policy":"last_per_subject","filter_subjects":["~.a","~.b"]
			"deliver_policy":"last","filter_subject":"~.b"
			"deliver_policy":"new"
			"deliver_policy":"by_start_sequence","opt_start_seq":4
			"deliver_policy":"by_start_sequence","opt_start_seq":10
			"headers_only":true`)
		s.tryConsumers(strings.Join(starts, "\n"))
		s.fill("a b")
		for i := range starts {
			s.drain(fmt.Sprint("c", i))
			s.consumerInfo(fmt.Sprint("c", i))
		}
		s.fill("a b c a")
		s.api("STREAM.MSG.DELETE.~", `{"seq":11}`)
		s.api("STREAM.PURGE.~", `{"filter":"~.c"}`)
		s.drain("c0")
	})
}

func TestPurgeUnderAConsumer(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.consumer("c", explicit, `"filter_subject":"~.a"`)
		s.fill("a a b a a")
		s.fetch("c", 1)
		for _, purge := range []string{`{"keep":3}`, ""} {
			s.api("STREAM.PURGE.~", purge)
			s.consumerInfo("c")
		}
		s.fill("a")
		s.fetch("c", 1)
	})
}

func TestLastOfNothing(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a a")
		for _, policy := range []string{"last", "last_per_subject"} {
			s.consumer(policy, fmt.Sprintf(`"deliver_policy":%q,"filter_subject":"~.late"`, policy))
		}
		s.fill("late")
		s.fetch("last", 1)
		s.fetch("last_per_subject", 1)
		s.api("STREAM.MSG.DELETE.~", `{"seq":3}`)
		s.consumer("unfiltered", `"deliver_policy":"last"`)
	})
}

func TestWorkQueue(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", `"retention":"workqueue"`)
		s.fill("a b a a")
		s.tryConsumers(`
			"ack_policy":"none"
			"ack_policy":"all"
			"ack_policy":"explicit","deliver_policy":"new"
			"ack_policy":"explicit","filter_subject":"~.a"
			"ack_policy":"explicit","filter_subject":"~.*"
			"ack_policy":"explicit"
			"ack_policy":"explicit","filter_subject":"~.b"`)
		jobs := s.drain("c3")
		s.answer("+ACK", jobs[1])
		s.answer("+TERM", jobs[0])
		s.contents("~")
		s.api("CONSUMER.DELETE.~.c3", "")
		s.consumer("again", explicit, `"filter_subject":"~.a"`)
		s.drain("again")
	})
}

func TestInterestRetention(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", `"retention":"interest"`)
		s.fill("unwanted")
		s.streamInfo("~")
		s.consumer("a", explicit, `"filter_subject":"~.a"`)
		s.consumer("both", explicit, `"filter_subjects":["~.a","~.b"]`)
		s.fill("a b c a")
		s.streamInfo("~")
		s.answer("+ACK", s.drain("both")...)
		s.streamInfo("~")
		s.answer("+ACK", s.drain("a")[0])
		s.streamInfo("~")
		s.api("CONSUMER.DELETE.~.a", "")
		s.streamInfo("~")
	})
}
