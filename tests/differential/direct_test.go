package differential

import "testing"

func TestDirectGet(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b c a b")
		s.publish("~.h", "body", "Colour: red")
		s.read("DIRECT.GET.~", `{"seq":1}`)
		s.update("~", `"allow_direct":true`)
		s.api("STREAM.MSG.DELETE.~", `{"seq":2}`)
		s.look("the first direct get", func() any { return s.ask(s.conn, "$JS.API.DIRECT.GET.~", `{"seq":1}`) })
		for _, body := range append(lines(`
			{"seq":2}
			{"seq":6}
			{"seq":6,"no_hdr":true}
			{"last_by_subj":"~.a"}
			{"last_by_subj":"~.none"}
			{"seq":2,"next_by_subj":"~.b"}
			{"seq":1,"last_by_subj":"~.a"}
			{"start_time":"2020-01-01T00:00:00Z"}
			{"start_time":"2200-01-01T00:00:00Z"}
			{}
			{"`), "") {
			s.read("DIRECT.GET.~", body)
		}
		s.read("DIRECT.GET.~.~.a", "")
		s.read("DIRECT.GET.~.~.none", "")
		s.read("DIRECT.GET.~.~.a", `{"seq":1}`)
		for _, body := range lines(`
			{"seq":1,"batch":3}
			{"seq":1,"batch":99}
			{"seq":99,"batch":2}
			{"batch":2}
			{"batch":9,"next_by_subj":"~.a"}
			{"seq":1,"batch":9,"max_bytes":12}
			{"start_time":"2020-01-01T00:00:00Z","batch":2}
			{"last_by_subj":"~.a","batch":2}
			{"multi_last":["~.>"]}
			{"multi_last":["~.a","~.c"],"up_to_seq":3}
			{"multi_last":["~.>"],"batch":2}
			{"multi_last":["~.>"],"seq":5}
			{"multi_last":["~.a"],"up_to_time":"2200-01-01T00:00:00Z"}
			{"multi_last":["~.a"],"up_to_time":"2020-01-01T00:00:00Z"}
			{"multi_last":["~.>"],"seq":7}
			{"multi_last":["~.none"],"seq":2}
			{"multi_last":["~.none"]}`) {
			s.open("$JS.API.DIRECT.GET.~", body).take(untilStatus)
		}
	})
}
