package differential

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
)

func (s *side) await(what string, condition func() error) {
	s.t.Helper()
	harness.AwaitWithin(s.t, *patience, what, condition)
}

// awaitField repeats a request of the API until a field of its answer has that value.
func (s *side) awaitField(path, field string, want any) {
	s.t.Helper()
	s.await(fmt.Sprintf("%s of %s to be %v", field, path, want), func() error {
		answer := flatten(s.ask(s.conn, "$JS.API."+path, ""))
		if got := cmp.Or(answer[field], absent); got != fmt.Sprint(want) {
			return fmt.Errorf("it is %s %s", got, answer["error"])
		}
		return nil
	})
}

// spread waits until every node knows of the subscriptions that the others have
// so far. Interest travels in order, so one more from each node shows it.
func (s *side) spread() {
	s.t.Helper()
	conns := []*nats.Conn{s.conn, s.far, s.third}
	for _, subscriber := range conns {
		marker, err := subscriber.Subscribe(nats.NewInbox(), func(m *nats.Msg) { _ = m.Respond(nil) })
		s.check(err)
		s.check(subscriber.Flush())
		for _, publisher := range conns {
			s.await("interest to spread", func() error {
				// Until the inbox has spread too, an answer is lost.
				_, err := publisher.Request(marker.Subject, nil, time.Second)
				return err
			})
		}
		s.check(marker.Unsubscribe())
	}
}

// converge waits until nats-server's replicas of the scenario's streams agree.
// Any of them may serve a direct get or lead a consumer, with what it has so far.
func (s *side) converge() {
	s.t.Helper()
	if !s.lags || s.replicas == 1 {
		return
	}
	s.await("the replicas to agree", func() error {
		states := map[string]replicaState{}
		for _, n := range s.Nodes {
			var report jetStreamReport
			if err := n.HTTP(http.MethodGet, "/jsz?acc=$G&streams=true", &report); err != nil {
				return err
			}
			for _, account := range report.Accounts {
				for _, stream := range account.Streams {
					if other, ok := states[stream.Name]; ok && other != stream.State && strings.Contains(stream.Name, s.name) {
						return fmt.Errorf("%s has %+v and %+v", stream.Name, other, stream.State)
					}
					states[stream.Name] = stream.State
				}
			}
		}
		return nil
	})
}

type jetStreamReport struct {
	Accounts []struct {
		Streams []struct {
			Name  string
			State replicaState
		} `json:"stream_detail"`
	} `json:"account_details"`
}

type replicaState struct {
	Messages uint64
	Last     uint64 `json:"last_seq"`
}

// settle follows a change of streams or consumers. In nats-server each has its
// own subscriptions, which other nodes hear of later.
func (s *side) settle() {
	s.t.Helper()
	if s.lags {
		s.spread()
	}
}
