package mesh

import "sync/atomic"

// doubtTicks is how long a link outlives the last key that the peer proved. A
// proof of the next key may be on its way, or wait behind a busy reader.
const doubtTicks = 30

const errKeyWithdrawn refusal = "the nodes have different cluster keys now: the peer uses none that this node accepts"

// role is the part that a node played in a handshake.
type role byte

const (
	roleDialer   role = 'D'
	roleAcceptor role = 'A'
)

func (r role) other() role {
	if r == roleDialer {
		return roleAcceptor
	}
	return roleDialer
}

// binding identifies one connection. If that is encrypted, only its two ends know it.
type binding []byte

// claim is what a node proves to say that it is one end of the connection, and
// sent body. It is worthless on any other connection, or from the other end.
func (b binding) claim(sender role, body []byte) []byte { return mac(b, []byte{byte(sender)}, body) }

// trust is the reason to believe that a connection's peer holds a cluster key.
// On a link, each end sends a new proof whenever its keys have changed.
type trust struct {
	role    role
	binding binding
	latest  atomic.Pointer[evidence] // the peer's

	// After the handshake, only the pulse uses these.
	keys     *keyring  // those of this node's last proof
	accepted *evidence // by keys
	doubted  int       // ticks
}

// hear takes a new proof from the peer. It is judged at the next tick.
func (t *trust) hear(proof []byte) {
	t.latest.Store(&evidence{claim: t.binding.claim(t.role.other(), nil), proof: proof})
}

// tick returns the proof to send, if one is due, and whether the link may stay.
func (t *trust) tick(keys *keyring) (proof []byte, trusted bool) {
	if keys != t.keys {
		t.keys, t.accepted = keys, nil
		proof = keys.prove(t.binding.claim(t.role, nil))
	}
	if e := t.latest.Load(); e == t.accepted || keys.accepts(e) {
		t.accepted, t.doubted = e, 0
	} else {
		t.doubted++
	}
	return proof, t.doubted < doubtTicks
}
