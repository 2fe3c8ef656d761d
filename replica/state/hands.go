package state

import "github.com/flotillamq/flotilla/proto"

// Hand is what a member holds, as a cursor's plan leaves it.
type Hand struct {
	key  proto.MemberKey
	Held int
	// Alone says that it holds a suspect, and must be given nothing else.
	Alone bool
	Hung  bool // it let a delivery time out, and has given no verdict since
	// Shunned keeps suspects from it. The planner sets that.
	Shunned bool
}

// Hand returns nil unless the member is one of the consumer's, and has not joined again since.
func (cur *Cursor) Hand(key proto.MemberKey, attempt uint64) *Hand {
	member := cur.machine.present(key, attempt)
	if member == nil || cur.machine.consumerOf(member) != cur.consumer {
		return nil
	}
	if cur.hands == nil {
		cur.hands = map[proto.MemberKey]*Hand{}
	}
	if cur.hands[key] == nil {
		cur.hands[key] = &Hand{key: key, Held: len(member.held), Alone: member.suspects > 0, Hung: member.Hung}
	}
	return cur.hands[key]
}

// DealTo says who gets the deliveries from now on. Nil is a client that is no member.
func (cur *Cursor) DealTo(hand *Hand) { cur.hand, cur.lane = hand, nil }

// HasSuspects reports whether any still waits for an empty hand.
func (cur *Cursor) HasSuspects() bool {
	_, found := firstFrom(&cur.consumer.suspects, cur.suspectsFrom)
	return found && !cur.Ordered()
}

// noteHolder follows the pass of a delivery.
func (cur *Cursor) noteHolder() {
	if h := cur.hand; h != nil {
		h.Held, h.Alone = h.Held+1, h.Alone || cur.source == fromSuspects
		cur.padHolders(len(cur.plan.Seqs) - 1)
		cur.plan.Holders = append(cur.plan.Holders, h.key)
	}
}

// padHolders gives the plan's first so many deliveries no holder, unless they have one.
func (cur *Cursor) padHolders(deliveries int) {
	cur.plan.Holders = append(cur.plan.Holders, make([]proto.MemberKey, deliveries-len(cur.plan.Holders))...)
}
