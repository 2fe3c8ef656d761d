package proto

// MemberKey names one subscription to a queue. It is random, and never zero.
type MemberKey uint64

// Presence is a gateway's word that a subscriber has joined, or is leaving. Each pull
// for the member follows a join with a higher Attempt, which shuts the earlier pulls out.
type Presence struct {
	Member  MemberKey `cbor:"1,keyasint"`
	Attempt uint64    `cbor:"2,keyasint"`
	// Group is the consumer of a classic queue, or the group of a stream queue.
	Group string `cbor:"3,keyasint,omitempty"`
	Node  NodeID `cbor:"4,keyasint,omitempty"`
	// Received is the consumer sequence of the last delivery that reached the gateway.
	// Those after it are taken back, and do not count.
	Received uint64 `cbor:"5,keyasint,omitempty"`
	// Start has, by partition, where a group that this member founds begins.
	Start []uint64 `cbor:"6,keyasint,omitempty"`
}

// Place is where a reader stands in one partition.
type Place struct {
	_      struct{} `cbor:",toarray"`
	Offset uint64
	Kind   PlaceKind
}

// PlaceKind says how a Place ranks against its group's.
type PlaceKind uint8

// The kinds of place.
const (
	// PlaceAsked gives way to a committed position.
	PlaceAsked PlaceKind = iota
	// PlaceAtEnd also gives way to the group's start, so that nothing falls between members.
	PlaceAtEnd
	// PlaceReached follows what was delivered, and gives way only to a later commit.
	PlaceReached
)

// Opening returns the offset at which a member that stands at own starts on a partition.
func (g *GroupState) Opening(partition int, own Place) uint64 {
	switch committed, ok := g.Committed[partition]; {
	case own.Kind == PlaceReached:
		return max(own.Offset, committed)
	case ok:
		return committed
	case own.Kind == PlaceAtEnd && partition < len(g.Start):
		return min(own.Offset, g.Start[partition])
	}
	return own.Offset
}

// GroupPosition is the committed positions of a stream queue's group, by partition.
type GroupPosition struct {
	Name      string         `cbor:"1,keyasint"`
	Committed map[int]uint64 `cbor:"2,keyasint,omitempty"`
}
