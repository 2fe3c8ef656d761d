package election

import (
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
)

var pollService = mesh.Service{Name: "stream.poll", Lane: mesh.LaneControl}

// pollTimeout keeps a frozen node, not yet known to be down, from delaying the rest.
const pollTimeout = 250 * time.Millisecond

// question asks one member for its Status. It also says that the asker does not
// lead, which is how followers learn that their leader has withdrawn.
type question struct {
	To     raftnet.Address `cbor:"1,keyasint"`
	From   proto.MemberID  `cbor:"2,keyasint"`
	Status Status          `cbor:"3,keyasint"`
}

func (s *Supervisor) answerPoll(request *mesh.Request) {
	var questions []question
	if err := proto.DecodeTransient(request.Body, &questions); err != nil {
		request.Fail(err)
		return
	}
	statuses := make([]Status, len(questions))
	for i, q := range questions {
		if m := s.member(q.To); m != nil && q.From.Node() == request.From {
			m.PolledBy(q.From, q.Status)
			statuses[i] = m.Status()
		}
	}
	request.Reply(proto.Encode(statuses))
}

// inquiry is a poll in progress.
type inquiry struct {
	poll
	watch *watch
	links map[proto.NodeID]uint64 // the epoch of each link, before it was asked
}

// ask completes the inquiries, with one call to each node for all of its groups.
func (s *Supervisor) ask(ctx context.Context, inquiries []*inquiry) {
	type bundle struct {
		questions []question
		inquiries []*inquiry
		statuses  []Status
	}
	bundles := map[proto.NodeID]*bundle{}
	for _, in := range inquiries {
		for _, voter := range in.voters {
			node := voter.Node()
			if voter == in.self || !s.mesh.Up(node) {
				continue
			}
			if bundles[node] == nil {
				bundles[node] = new(bundle)
			}
			q := question{To: in.watch.member.Address(), From: in.self, Status: in.statuses[in.self]}
			q.To.Member = voter
			in.links[node] = s.mesh.Epoch(node)
			b := bundles[node]
			b.questions, b.inquiries = append(b.questions, q), append(b.inquiries, in)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for node, b := range bundles {
		calls.Go(func() { b.statuses = s.call(ctx, node, b.questions) })
	}
	calls.Wait()
	for _, b := range bundles {
		for i, status := range b.statuses {
			b.inquiries[i].statuses[b.questions[i].To.Member] = status
		}
	}
}

// call returns a status for each question, or none.
func (s *Supervisor) call(ctx context.Context, node proto.NodeID, questions []question) []Status {
	var statuses []Status
	body, err := s.mesh.Call(ctx, node, pollService, proto.Encode(questions))
	if err != nil || proto.DecodeTransient(body, &statuses) != nil || len(statuses) != len(questions) {
		return nil
	}
	return statuses
}
