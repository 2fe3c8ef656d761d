package proto

import "slices"

// Roster checks the consumers that come with a stream, from an archive or an import.
type Roster struct {
	stream StreamConfig
	rivals []*ConsumerConfig
}

// NewRoster leaves out the rules that the stream may have gained after its consumers.
func NewRoster(stream StreamConfig) *Roster {
	stream.LiftConsumerLimits()
	stream.Subjects = nil // they may have grown to cover a deliver subject
	return &Roster{stream: stream}
}

// Admit adds a consumer, unless the stream could not have had it beside the earlier ones.
func (r *Roster) Admit(p *ConsumerPosition) error {
	if _, err := p.Config.Admit(CreateOnly, &r.stream, slices.Values(r.rivals)); err != nil {
		return Errorf(CodeOf(err), "consumer %.300q: %v", p.Config.Name, err)
	}
	if !p.Config.Durable || p.LastSeq >= p.Next || p.From > p.Next {
		return Errorf(CodeBadRequest, "consumer %.300q is not durable, or has an impossible position", p.Config.Name)
	}
	// Only in a work queue can consumers conflict, and comparing them all is quadratic.
	if r.stream.Retention == RetainWorkQueue {
		r.rivals = append(r.rivals, &p.Config)
	}
	return nil
}
