package differential

import "testing"

// nats-server takes the extensions' headers and metadata, and does nothing with them.
func TestExtensions(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.publish("~.a", "", "Nats-Msg-Deliver-After: 1h")
		s.read("STREAM.MSG.GET.~", `{"seq":1}`)
		s.consumer("c")
		s.publish("~.a", "", "Nats-Msg-Deliver-After: soon")
		s.putConsumer("dead", explicit, `"metadata":{"flotilla.dead_letter":"~nowhere"}`)
		s.putConsumer("keys", `"metadata":{"flotilla.order_by":"subject"}`)
	})
}
