package differential

import "testing"

// awaitCopies waits until a mirror or a sourcing stream ends at a sequence, and records it.
func (s *side) awaitCopies(name string, last int) {
	s.t.Helper()
	s.awaitField("STREAM.INFO."+name, "state.last_seq", last)
	s.contents(name)
}

func TestMirrors(t *testing.T) {
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b a")
		s.publish("~.b", "body", "Nats-Msg-Id: one", "Nats-Expected-Last-Sequence: 3", "Colour: red")
		s.api("STREAM.MSG.DELETE.~", `{"seq":2}`)
		s.copier("~all", `"mirror":{"name":"~"},"duplicate_window":5000000000,"mirror_direct":true`)
		// nats-server stops a replicated mirror that starts at a gap.
		s.copier("~some", `"num_replicas":1,"mirror":{"name":"~","filter_subject":"~.a","opt_start_seq":2}`)
		s.copier("~mapped", `"mirror":{"name":"~","subject_transforms":[{"src":"~.a","dest":"x.a"}]}`)
		s.fill("a")
		for _, name := range []string{"~all", "~some", "~mapped"} {
			s.awaitCopies(name, 5)
		}
		s.streamInfo("~")
		s.update("~all", `"mirror":{"name":"~","filter_subject":"~.b"}`)
	})
}

// copier creates a stream that copies others. The answer's state depends on how
// far it has come by then, so only its configuration is recorded.
func (s *side) copier(name, settings string) {
	s.t.Helper()
	s.configure("CREATE", name, settings)
}

func (s *side) configure(verb, name, settings string) {
	s.t.Helper()
	answer := flatten(s.ask(s.conn, "$JS.API.STREAM."+verb+"."+name, s.streamConfig(name, settings)))
	s.need(s.note(verb+" "+name+" "+settings, answer.only("config", "error")))
	s.settle()
}

func TestMirrorPromotion(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b")
		s.copier("~m", `"mirror":{"name":"~"}`)
		s.awaitCopies("~m", 2)
		s.api("STREAM.DELETE.~", "")
		s.update("~m", `"subjects":["~.>"]`)
		s.fill("c")
		s.contents("~m")
	})
}

func TestSources(t *testing.T) {
	const first = `{"name":"~","filter_subject":"~.a"}`
	compareReplicated(t, func(s *side) {
		s.stream("~", "")
		s.stream("~two", "")
		s.fill("a b")
		s.publish("~.a", "body", "Nats-Msg-Id: one", "Nats-Expected-Stream: ~", "Colour: red")
		s.publish("~two.x", "skipped")
		s.publish("~two.y", "mapped")
		s.copier("~sum", `"sources":[`+first+`]`)
		s.awaitCopies("~sum", 2)
		s.publish("~sum.own", "published")
		s.configure("UPDATE", "~sum", `"sources":[`+first+`,{"name":"~two","opt_start_seq":2,"subject_transforms":[{"src":"~two.*","dest":"t.$1"}]}]`)
		s.awaitField("STREAM.INFO.~sum", "state.last_seq", 4)
		s.fill("a")
		s.awaitCopies("~sum", 5)
	})
}

func TestSourceCycles(t *testing.T) {
	compare(t, func(s *side) {
		s.api("STREAM.CREATE.~self", s.streamConfig("~self", `"sources":[{"name":"~self"}]`))
		s.stream("~", "")
		s.copier("~sum", `"sources":[{"name":"~","filter_subject":"~.a"}]`)
		s.update("~", `"sources":[{"name":"~sum"}]`)
	})
}

func TestSourcedCounters(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"allow_msg_counter":true`)
		s.copier("~sum", `"allow_msg_counter":true,"sources":[{"name":"~","subject_transforms":[{"src":"~.*","dest":"~sum.$1"}]}]`)
		s.publish("~sum.hits", "", "Nats-Incr: 100")
		s.publish("~.hits", "", "Nats-Incr: 2")
		s.publish("~.hits", "", "Nats-Incr: 3")
		s.awaitCopies("~sum", 3)
	})
}

func TestSourceFromWorkQueue(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", `"retention":"workqueue"`)
		s.fill("a b")
		s.copier("~sum", `"sources":[{"name":"~"}]`)
		s.awaitCopies("~sum", 2)
		s.awaitField("STREAM.INFO.~", "state.messages", 0)
	})
}
