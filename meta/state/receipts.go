package state

import "github.com/flotillamq/flotilla/proto"

// maxReceipts is how many requests are remembered. It is part of the semantics
// version: members that disagreed on it would disagree on outcomes.
const maxReceipts = 4096

// receipt is the remembered outcome of a request. It keeps a refusal's code but
// not its wording, which may differ between releases.
type receipt struct {
	Request string         `json:"request"`
	Index   uint64         `json:"index"`
	Stream  proto.StreamID `json:"stream,omitempty"`
	Refusal proto.Code     `json:"refusal,omitempty"`
}

func receiptOf(request string, o Outcome) receipt {
	r := receipt{Request: request, Index: o.Index, Refusal: proto.CodeOf(o.Err)}
	if o.Assignment != nil {
		r.Stream = o.Assignment.ID
	}
	return r
}

// receipts remembers the latest requests. Refusals count too: otherwise a
// delayed copy could act after its writer had been told no.
type receipts struct {
	inOrder   []receipt
	byRequest map[string]receipt
	// forgotten is the index of the newest receipt that was dropped. A request
	// first sent before it cannot be told from a repeat.
	forgotten uint64
}

func (rs *receipts) add(r receipt) {
	rs.inOrder = append(rs.inOrder, r)
	rs.byRequest[r.Request] = r
	if len(rs.inOrder) > maxReceipts {
		oldest := rs.inOrder[0]
		rs.inOrder = rs.inOrder[1:]
		delete(rs.byRequest, oldest.Request)
		rs.forgotten = oldest.Index
	}
}

// Recall returns the outcome of a recent request, with its stream as it is now.
func (s *State) Recall(request string) (Outcome, bool) {
	r, found := s.receipts.byRequest[request]
	outcome := Outcome{Index: r.Index, Assignment: s.streams[r.Stream]}
	if r.Refusal != "" {
		outcome.Err = proto.Errorf(r.Refusal, "the request was refused: %s", r.Refusal)
	}
	return outcome, found
}
