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
	Among   int            `cbor:"6,keyasint,omitempty"`
	Unsure  bool           `cbor:"7,keyasint,omitempty"`
}

func (s *status) node() proto.NodeID { return s.Record.Member.Node() }

// defersTo reports whether other looks like one of the seeds that s joins, and has
// counted itself on top of. The seeds may found a cluster without s, so s must not
// make up the number for a second.
func (s *status) defersTo(other *status) bool {
	return s.Unsure && other.Expect != 0 && other.Among < s.Among && (!other.Unsure || other.Expect < s.Expect)
}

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
	if n.rejoining == nil && !n.deferring {
		s.Expect, s.Among, s.Unsure = n.config.Expect, n.config.Among, n.config.Unsure
	}
	return s, nil
}
