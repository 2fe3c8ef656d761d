package differential

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

// asOperator makes the requests from now on in nats-server's system account.
// Flotilla has no accounts, and takes the same connection as any other.
func (s *side) asOperator(requests func()) {
	usual := s.conn
	defer func() { s.conn = usual }()
	s.conn = s.connect(0, nats.UserInfo(operatorUser, operatorPassword))
	requests()
}

func TestAccountInfo(t *testing.T) {
	compareAlone(t, func(s *side) {
		s.stream("~", `"num_replicas":3`)
		s.stream("~m", `"storage":"memory","max_bytes":4096`)
		s.consumer("c")
		s.fill("a")
		s.publish("~m.a", "body")
		if s.lags {
			s.awaitField("INFO", "storage", 3*39) // its nodes share their usage every second or two
			s.awaitField("INFO", "memory", 29)
		}
		s.read("INFO", "")
		s.note("USER.INFO", flatten(s.ask(s.conn, "$SYS.REQ.USER.INFO", "")).only("data.account", "error"))
	})
}

func TestServerSurveys(t *testing.T) {
	compare(t, func(s *side) {
		s.asOperator(func() {
			for _, survey := range [][]string{
				{"PING", "server.name", "server.jetstream", "statsz.active_servers"},
				{"PING.JSZ", "server.name", "data.meta_cluster.cluster_size"},
				{"PING.VARZ", "server.name", "data.server_name", "data.max_payload", "data.proto", "data.host"},
			} {
				s.look(survey[0], func() any {
					return flatten(s.ask(s.conn, "$SYS.REQ.SERVER."+survey[0], `{"server_name":"n2"}`)).only(survey[1:]...)
				})
			}
		})
	})
}

func (s *side) leader(path string) string {
	return flatten(s.ask(s.conn, "$JS.API."+path, "")).text("cluster.leader")
}

// stepDown waits until another node answers as the leader. While there is none,
// nats-server leaves requests unanswered, so the advisory is awaited first.
func (s *side) stepDown(kind, name string) {
	s.t.Helper()
	before := s.leader(kind + ".INFO." + name)
	elected := s.listen("$JS.EVENT.ADVISORY." + kind + ".LEADER_ELECTED." + name)
	s.need(s.api(kind+".LEADER.STEPDOWN."+name, ""))
	m := elected.next()
	for flatten(json.RawMessage(m.Data)).text("leader") == before {
		m = elected.next()
	}
	s.noteEvent(m)
	s.settle()
	s.note("another node leads", s.leader(kind+".INFO."+name) != before)
}

func TestStepDown(t *testing.T) {
	compare(t, func(s *side) {
		s.replicas = 3
		s.stream("~", "")
		s.consumer("c", explicit)
		s.publish("~.a", "", "Nats-Msg-Id: one")
		unacked := s.fetch("c", 1)
		waiting := s.pull("c", `{"batch":1}`)
		s.awaitField("CONSUMER.INFO.~.c", "num_waiting", 1)
		s.stepDown("CONSUMER", "~.c")
		waiting.take(1)
		s.answer("+ACK", unacked...)
		s.consumerInfo("c")

		s.stepDown("STREAM", "~")
		s.publish("~.a", "", "Nats-Msg-Id: one")
		s.publish("~.a", "", "Nats-Expected-Last-Subject-Sequence: 0")
		s.publish("~.a", "", "Nats-Expected-Last-Subject-Sequence: 1")
		s.drain("c")
		s.api("CONSUMER.LEADER.STEPDOWN.~.absent", "")
		s.api("STREAM.LEADER.STEPDOWN.~", `{"placement":{"preferred":"nobody"}}`)
	})
}

func TestMetaStepDown(t *testing.T) {
	compareAlone(t, func(s *side) {
		s.asOperator(func() {
			leader := func() string {
				return flatten(s.ask(s.conn, "$SYS.REQ.SERVER.PING.JSZ", "")).text("data.meta_cluster.leader")
			}
			before := leader()
			s.need(s.api("META.LEADER.STEPDOWN", ""))
			s.await("another leader", func() error {
				if now := leader(); now == "" || now == before {
					return fmt.Errorf("the leader is %q", now)
				}
				return nil
			})
		})
		s.AwaitReady()
	})
}

func TestMembership(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"num_replicas":3`)
		s.api("STREAM.PEER.REMOVE.~", `{"peer":"nobody"}`)
		s.api("STREAM.PEER.REMOVE.~", `{}`)
		s.api("STREAM.PEER.REMOVE.~absent", `{"peer":"n1"}`)
		s.asOperator(func() {
			s.api("SERVER.REMOVE", `{"peer":"nobody"}`)
			s.api("META.LEADER.STEPDOWN", `{"placement":{"preferred":"nobody"}}`)
		})
		s.api("STREAM.PEER.REMOVE.~", `{"peer":"n1"}`)
	})
}

func TestScaling(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.configure("UPDATE", "~", `"num_replicas":3`)
		s.AwaitCurrent(s.name)
		s.awaitField("STREAM.INFO.~", "cluster.replicas.1.current", true)
		s.settle()
		s.fill("c")
		s.contents("~")
	})
}

func TestLaterAPI(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"allow_atomic":true`)
		s.consumer("c")
		s.api("CONSUMER.RESET.~.c", "")
		s.publish("~.a", "", "Nats-Trace-Dest: ~trace")
		s.publish("~.a", "", batch("ended", 1)...)
		s.publish("~.a", "", batch("ended", 2, "Nats-Batch-Commit: eob")...)
		for _, path := range strings.Fields("STREAM.PEER.EVACUATE.~ CONSUMER.PEER.REMOVE.~.c CONSUMER.PEER.EVACUATE.~.c") {
			s.api(path, `{"peer":"nobody"}`)
		}
		s.api("STREAM.CANCEL_MOVE.~", "")
		s.putConsumer("f", `"ack_policy":"flow_control","deliver_subject":"~push","flow_control":true,"idle_heartbeat":1000000000`)
		s.stream("~fast", `"allow_batched":true`)
		in := s.subscribe(s.conn, "a fast batch", "~inbox.>", "")
		s.spread()
		s.check(s.conn.PublishRequest(s.expand("~fast.a"), s.expand("~inbox.id.10.ok.1.2.$FI"), nil))
		s.note(in.step, json.RawMessage(in.next().Data))
		s.tryStreams(`
			"persist_mode":"async"
			"mirror":{"name":"~o","external":{"api":"$JS.hub.API"}}`)
		s.asOperator(func() {
			s.api("SERVER.EVACUATE", `{"peer":"nobody"}`)
			s.note("META.RESCUE", flatten(s.ask(s.conn, "$JS.API.META.RESCUE", `{"`)).only("error"))
			s.api("ACCOUNT.PURGE.~", "")
			s.api("ACCOUNT.STREAM.MOVE.~.~", `{"server":"nobody"}`)
			s.api("ACCOUNT.STREAM.CANCEL_MOVE.~.~", "")
		})
	})
}
