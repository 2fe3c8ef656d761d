package differential

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// lines returns the lines of a table that are not blank.
func lines(table string) (rows []string) {
	for row := range strings.Lines(table) {
		if row = strings.TrimSpace(row); row != "" {
			rows = append(rows, row)
		}
	}
	return rows
}

// tryStreams creates a stream with each row's settings.
func (s *side) tryStreams(table string) {
	for i, settings := range lines(table) {
		name := fmt.Sprintf("~_%d", i)
		s.api("STREAM.CREATE."+name, s.streamConfig(name, strings.ReplaceAll(settings, "~.", name+".")))
	}
}

func TestStreamLife(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.read("STREAM.INFO.~", "")
		s.update("~", "")
		s.stream("~", `"metadata":{"team":"a"}`)
		s.stream("~", `"metadata":{"team":"a"},"max_msgs":-1,"retention":"limits"`)
		s.api("STREAM.CREATE.~", s.streamConfig("~", `"max_msgs":5`))
		s.api("STREAM.CREATE.~b", `{"name":"~b","subjects":["~.x"]}`)

		// Clients send back what they were given, the server's own metadata included.
		var info struct{ Config json.RawMessage }
		s.check(json.Unmarshal(s.ask(s.conn, "$JS.API.STREAM.INFO.~", "").(json.RawMessage), &info))
		for _, verb := range []string{"CREATE", "UPDATE"} {
			s.note(verb+" with the echo", s.ask(s.conn, "$JS.API.STREAM."+verb+".~", string(info.Config)))
		}

		s.fill("a b a")
		s.streamInfo("~")
		s.update("~", `"description":"new","subjects":["~.>","~x"],"max_msgs":2`)
		s.publish("~x", "added")
		s.contents("~")
		s.api("STREAM.DELETE.~", "")
		s.read("STREAM.INFO.~", "")
		s.api("STREAM.DELETE.~", "")
		s.look("publish to the deleted stream", func() any { return s.ask(s.conn, "~.a", "") })
		s.stream("~", "")
		s.fill("a")
	})
}

func TestStreamSettings(t *testing.T) {
	compare(t, func(s *side) {
		s.api("STREAM.CREATE.~", `{"name":"~"}`)
		s.tryStreams(`
			"max_msgs":0,"max_bytes":0,"max_consumers":0,"max_msg_size":0,"max_msgs_per_subject":0,"num_replicas":0
			"max_age":1000000000,"storage":"memory","retention":"interest"
			"max_msgs":5,"max_bytes":4096,"max_consumers":2,"max_msg_size":100,"max_msgs_per_subject":2,"discard":"new","discard_new_per_subject":true
			"retention":"workqueue","no_ack":true,"duplicate_window":5000000000,"deny_delete":true,"deny_purge":true,"description":"d"
			"compression":"s2","first_seq":100,"allow_direct":true,"allow_rollup_hdrs":true
			"consumer_limits":{"inactive_threshold":60000000000,"max_ack_pending":7}
			"subject_transform":{"src":"~.a.*","dest":"~.b.$1"},"republish":{"src":"~.>","dest":"~r.>","headers_only":true}
			"subject_delete_marker_ttl":60000000000
			"allow_msg_ttl":true,"allow_atomic":true
			"allow_msg_counter":true
			"allow_msg_schedules":true
			"placement":null,"sources":null,"metadata":null,"republish":null,"consumer_limits":null,"description":null
			"placement":{},"persist_mode":"default","sources":[],"metadata":{}
			"max_msgs":-5,"max_bytes":-5,"max_consumers":-5,"max_msg_size":-5,"max_msgs_per_subject":-5`)
	})
}

func TestBadStreamSettings(t *testing.T) {
	compare(t, func(s *side) {
		s.api("STREAM.CREATE.~", `{"name":"other"}`)
		s.api("STREAM.CREATE.~", `{}`)
		s.api("STREAM.CREATE.~/x", `{"name":"~/x"}`)
		s.tryStreams(`
			"num_replicas":-1
			"num_replicas":6
			"num_replicas":5
			"max_age":-1
			"max_age":1000
			"duplicate_window":-1
			"duplicate_window":1000
			"max_age":1000000000,"duplicate_window":2000000000
			"subjects":["~.a","~.a"]
			"subjects":["~.a","~.*"]
			"subjects":["~..a"]
			"subjects":["$JS.API.~"]
			"subjects":[">"]
			"discard_new_per_subject":true
			"discard":"new","discard_new_per_subject":true
			"sealed":true
			"deny_purge":true,"allow_rollup_hdrs":true
			"placement":{"tags":["nowhere"]}
			"placement":{"preferred":"n1"}
			"republish":{"src":"~.>","dest":"~.again.>"}
			"republish":{"src":"~x.>","dest":"~y.>"}
			"subject_transform":{"src":"~.*","dest":"~.$2"}
			"subject_transform":{"src":"~..","dest":"x"}
			"subject_delete_marker_ttl":1000
			"subject_delete_marker_ttl":-1
			"allow_msg_counter":true,"allow_msg_ttl":true
			"allow_msg_counter":true,"discard":"new"
			"allow_msg_counter":true,"retention":"workqueue"
			"allow_msg_counter":true,"allow_msg_schedules":true
			"allow_msg_schedules":true,"sources":[{"name":"~o"}]
			"mirror":{"name":"~o"},"subjects":["~.a"]
			"mirror":{"name":"~o"},"sources":[{"name":"~p"}]
			"mirror":{"name":"~o"},"first_seq":5
			"mirror":{"name":"~o"},"allow_atomic":true
			"mirror":{"name":"~o"},"allow_msg_counter":true
			"mirror":{"name":"~o"},"allow_msg_schedules":true
			"mirror":{"name":"~o"},"subject_delete_marker_ttl":1000000000
			"mirror":{"name":"a.b"}
			"mirror":{"name":"~o","filter_subject":"a","subject_transforms":[{"src":"a","dest":"b"}]}
			"sources":[{"name":"a.b"}]
			"sources":[{"name":"~o"},{"name":"~o"}]
			"sources":[{"name":"~o","filter_subject":"a","subject_transforms":[{"src":"a","dest":"b"}]}]
			"sources":[{"name":"~o","subject_transforms":[{"src":"a.*","dest":"b.*"},{"src":"a.b","dest":"c"}]}]
			"sources":[{"name":"~o","subject_transforms":[{"src":"a.*","dest":"b.$2"}]}]
			"pedantic":true,"max_age":1000000000,"duplicate_window":2000000000
			"pedantic":true,"subject_delete_marker_ttl":1000000000`)
		s.api("STREAM.CREATE.~", s.streamConfig("~", fmt.Sprintf(`"description":%q`, strings.Repeat("d", 4097))))
	})
}

func TestStreamUpdates(t *testing.T) {
	compare(t, func(s *side) {
		for i, change := range lines(`
			=> "storage":"memory"
			=> "retention":"workqueue"
			=> "retention":"interest"
			=> "max_consumers":3
			=> "compression":"s2","allow_direct":true,"allow_rollup_hdrs":true,"allow_atomic":true
			=> "allow_msg_ttl":true
			=> "allow_msg_counter":true
			=> "allow_msg_schedules":true
			=> "mirror":{"name":"~o"}
			=> "republish":{"src":">","dest":"~r.>"}
			=> "first_seq":9
			=> "sealed":true,"max_age":5000000000,"allow_rollup_hdrs":true
			"retention":"workqueue" =>
			"deny_delete":true =>
			"deny_purge":true =>
			"allow_msg_ttl":true =>
			"allow_msg_counter":true =>
			"allow_msg_schedules":true =>
			"metadata":{"a":"1"} => "metadata":{"b":"2"}`) {
			name := fmt.Sprintf("~_%d", i)
			before, after, _ := strings.Cut(change, "=>")
			s.stream(name, strings.TrimSpace(before))
			s.update(name, strings.TrimSpace(after))
		}
	})
}

func TestOddRequests(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a")
		s.consumer("c")
		for _, body := range []string{"", "{}", " {} ", "null"} {
			s.read("STREAM.INFO.~", body)
			s.read("CONSUMER.NAMES.~", body)
			s.read("STREAM.MSG.GET.~", body)
		}
		for _, path := range strings.Fields(`STREAM.CREATE.~ STREAM.UPDATE.~ STREAM.INFO.~ STREAM.PURGE.~ STREAM.NAMES STREAM.LIST
			STREAM.MSG.GET.~ STREAM.MSG.DELETE.~ CONSUMER.CREATE.~ CONSUMER.NAMES.~ CONSUMER.LIST.~ CONSUMER.PAUSE.~.c
			STREAM.DELETE.~ CONSUMER.INFO.~.c CONSUMER.DELETE.~.c`) {
			s.api(path, `{"bogus":1}`)
			s.api(path, `{"`)
		}
		s.api("STREAM.CREATE.~b", `{"name":"~b","retention":"bogus"}`)
		s.api("STREAM.CREATE.~b", `{"name":"~b","max_msgs":"5"}`)
		for _, level := range []string{"1", "2", "99", "x"} {
			s.api("CONSUMER.NAMES.~", "", "Nats-Required-Api-Level: "+level)
		}
	})
}

func TestMissingStream(t *testing.T) {
	compare(t, func(s *side) {
		for _, call := range lines(`
			STREAM.PURGE.~
			STREAM.MSG.GET.~ {"seq":1}
			STREAM.MSG.DELETE.~ {"seq":1}
			STREAM.LEADER.STEPDOWN.~
			CONSUMER.CREATE.~ {"stream_name":"~","config":{}}
			CONSUMER.INFO.~.c
			CONSUMER.DELETE.~.c
			CONSUMER.NAMES.~
			CONSUMER.LIST.~
			CONSUMER.PAUSE.~.c
			CONSUMER.UNPIN.~.c {"group":"g"}
			CONSUMER.LEADER.STEPDOWN.~.c
			CONSUMER.MSG.NEXT.~.c
			DIRECT.GET.~ {"seq":1}`) {
			path, body, _ := strings.Cut(call, " ")
			s.api(path, body)
		}
	})
}

func TestListsAndPages(t *testing.T) {
	compare(t, func(s *side) {
		s.read("STREAM.NAMES", `{"subject":"~.>"}`)
		s.read("STREAM.LIST", `{"subject":"~.>"}`)
		s.stream("~c", `"subjects":["~.c"]`)
		s.stream("~", `"subjects":["~.a.*"]`)
		s.stream("~b", `"subjects":["~.b"]`)
		s.read("CONSUMER.NAMES.~", "")
		s.read("CONSUMER.LIST.~", "")
		for _, name := range []string{"z", "a", "m"} {
			s.consumer(name)
		}
		s.fill("a.z a.a a.m a.a")
		for _, offset := range []int{0, 2, 3, 9} {
			s.read("STREAM.NAMES", fmt.Sprintf(`{"subject":"~.>","offset":%d}`, offset))
			s.read("STREAM.LIST", fmt.Sprintf(`{"subject":"~.>","offset":%d}`, offset))
			s.read("CONSUMER.NAMES.~", fmt.Sprintf(`{"offset":%d}`, offset))
			s.read("CONSUMER.LIST.~", fmt.Sprintf(`{"offset":%d}`, offset))
			s.read("STREAM.INFO.~", fmt.Sprintf(`{"subjects_filter":"~.a.*","offset":%d}`, offset))
		}
		s.read("STREAM.NAMES", `{"subject":"~.a.x"}`)
		s.read("STREAM.INFO.~", `{"subjects_filter":"none"}`)
	})
}

func TestGetDeleteAndPurge(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.api("STREAM.PURGE.~", "")
		s.streamInfo("~")
		s.fill("a b c a b c a b c a b c")
		s.publish("~.h", "", "Colour: red", "Colour: blue")
		for _, body := range []string{`{"seq":2}`, `{"seq":2}`, `{"seq":1,"no_erase":true}`, `{"seq":99}`, `{"seq":0}`, ``} {
			s.api("STREAM.MSG.DELETE.~", body)
		}
		for _, body := range lines(`
			{"seq":2}
			{"seq":13}
			{"seq":99}
			{"last_by_subj":"~.b"}
			{"last_by_subj":"~.*"}
			{"last_by_subj":"~.none"}
			{"next_by_subj":"~.b"}
			{"seq":6,"next_by_subj":"~.b"}
			{"seq":12,"next_by_subj":"~.b"}
			{"seq":1,"last_by_subj":"~.b"}
			{"last_by_subj":"~.b","next_by_subj":"~.b"}
			{"start_time":"2020-01-01T00:00:00Z"}
			{"start_time":"2020-01-01T00:00:00Z","next_by_subj":"~.b"}
			{"start_time":"2200-01-01T00:00:00Z"}
			{"start_time":"2020-01-01T00:00:00Z","seq":3}
			{"seq":13,"no_hdr":true}
			{"seq":3,"batch":2}`) {
			s.read("STREAM.MSG.GET.~", body)
		}
		for _, body := range []string{
			`{"seq":5,"keep":1}`, `{"filter":"~.none"}`, `{"filter":"~.b","keep":2}`, `{"filter":"~.c","seq":7}`,
			`{"seq":5}`, `{"keep":99}`, `{"keep":4}`, `{"filter":"~.h"}`, ``,
		} {
			s.api("STREAM.PURGE.~", body)
			s.streamInfo("~")
		}
		s.fill("a")
		s.contents("~")
	})
}

func TestSealingAndDenial(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", `"deny_delete":true,"deny_purge":true`)
		s.fill("a b")
		change := func() {
			s.api("STREAM.MSG.DELETE.~", `{"seq":1}`)
			s.api("STREAM.PURGE.~", "")
			s.fill("c")
		}
		change()
		s.update("~", `"deny_delete":true,"deny_purge":true,"sealed":true`)
		change()
		s.update("~", `"deny_delete":true,"deny_purge":true`)
		s.consumer("c", explicit)
		s.answer("+ACK", s.drain("c")...)
		s.contents("~")
	})
}
