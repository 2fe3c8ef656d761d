package doctor

import "github.com/flotillamq/flotilla/proto"

// relay reports what does not move between a stream and others. Letters or a lag
// without a problem mean only that the stream is busy.
func (e *exam) relay(a *proto.Assignment, state *proto.StreamState) {
	name := a.Config.Name
	if outbox := state.Outbox; outbox.Letters > 0 && outbox.Problem != "" {
		e.warn(kindOutboxStuck, "create the stream that they go to, or make room in it; they then move by themselves: "+e.command("dlq ls"),
			"%s in stream %q: %s", counted(outbox.Letters, "dead or redriven letter waits", "dead or redriven letters wait"), name, outbox.Problem)
	}
	problems := map[string]*proto.Error{}
	for _, s := range state.Sources {
		problems[s.Key] = s.Problem
	}
	for _, source := range a.Config.Origins() {
		// An origin that is unavailable has its own finding.
		if problem := problems[source.Key()]; problem != nil && problem.Code != proto.CodeUnavailable {
			e.warn(kindSourceStuck, "mend that, and it goes on by itself: "+e.command("stream info", name),
				"stream %q has stopped copying %q: %s", name, source.Stream, problem.Message)
		}
	}
}
