package founding

import "github.com/flotillamq/flotilla/proto"

// request is a survey when empty. With a ballot it asks for a promise, and with
// a charter too, for its acceptance.
type request struct {
	Ballot  ballot   `cbor:"1,keyasint"`
	Charter *Charter `cbor:"2,keyasint,omitempty"`
}

// status answers every request, with the record as the request left it.
type status struct {
	Record  record         `cbor:"1,keyasint"`
	Name    string         `cbor:"2,keyasint"`
	Tags    []string       `cbor:"3,keyasint,omitempty"`
	Expect  int            `cbor:"4,keyasint,omitempty"`
	Reaches []proto.NodeID `cbor:"5,keyasint,omitempty"`
}

func (s *status) node() proto.NodeID { return s.Record.Member.Node() }

// Answer serves another node's call. It may wait for the disk.
func (n *Node) Answer(body []byte) ([]byte, error) {
	var r request
	if err := proto.DecodeTransient(body, &r); err != nil {
		return nil, err
	}
	s, err := n.answer(r)
	if err != nil {
		return nil, err
	}
	return proto.Encode(s), nil
}

func (n *Node) answer(r request) (*status, error) {
	reaches := n.config.Network.Reachable()
	n.mu.Lock()
	defer n.mu.Unlock()
	if next := n.record; next.Committed == nil && r.Ballot.Round != 0 && r.Ballot.compare(next.Promised) >= 0 {
		next.Promised = r.Ballot
		if r.Charter != nil {
			next.AcceptedAt, next.Accepted = r.Ballot, r.Charter
		}
		if err := n.save(next); err != nil {
			return nil, err
		}
	}
	s := &status{Record: n.record, Name: n.config.Name, Tags: n.config.Tags, Reaches: reaches}
	if n.rejoining == nil {
		s.Expect = n.config.Expect
	}
	return s, nil
}
