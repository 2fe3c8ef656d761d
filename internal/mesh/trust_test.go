package mesh

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

func ringOf(t *testing.T, keys ...string) *keyring {
	t.Helper()
	ring, err := newKeyring(keys)
	if err != nil {
		t.Fatal(err)
	}
	return ring
}

func TestOnlyThePeersProofOfAnAcceptedKeyEndsDoubt(t *testing.T) {
	before, after := ringOf(t, "old"), ringOf(t, "new")
	link := binding("this link")
	for name, c := range map[string]struct {
		proof []byte
		stays bool
	}{
		"the new key":    {after.prove(link.claim(roleAcceptor, nil)), true},
		"the old key":    {before.prove(link.claim(roleAcceptor, nil)), false},
		"our own proof":  {after.prove(link.claim(roleDialer, nil)), false},
		"another link's": {after.prove(binding("that link").claim(roleAcceptor, nil)), false},
	} {
		ours := &trust{role: roleDialer, binding: link, keys: before}
		ours.hear(before.prove(link.claim(roleAcceptor, nil)))
		if proof, trusted := ours.tick(before); proof != nil || !trusted {
			t.Fatalf("with nothing changed: proof %x, trusted %v", proof, trusted)
		}
		for tick := range doubtTicks - 1 {
			if proof, trusted := ours.tick(after); (proof != nil) != (tick == 0) || !trusted {
				t.Fatalf("at tick %d: proof %x, trusted %v", tick, proof, trusted)
			}
		}
		ours.hear(c.proof)
		if _, trusted := ours.tick(after); trusted != c.stays {
			t.Errorf("%s: trusted is %v", name, trusted)
		}
	}
}

func TestAPacketOpensOnlyUnchangedAndWithItsKey(t *testing.T) {
	packet := []byte("a node's address")
	sealed := ringOf(t, "new", "old").sealPacket(packet)
	if got, _ := ringOf(t, "old", "new").openPacket(sealed); !bytes.Equal(got, packet) || bytes.Contains(sealed, packet) {
		t.Errorf("%q opened as %q", sealed, got)
	}
	if _, ok := ringOf(t, "old").openPacket(sealed); ok {
		t.Error("it opened with another key")
	}
	sealed[len(sealed)/2] ^= 1
	if _, ok := ringOf(t, "new").openPacket(sealed); ok {
		t.Error("it opened after a change")
	}
}

// The relay passes on every byte as it is, but has a TLS session with each side.
func TestAHandshakeFailsThroughARelayThatEndsTLS(t *testing.T) {
	a, b := startUnjoined(t, "a"), startUnjoined(t, "b")
	dialer, nearDialer := net.Pipe()
	acceptor, nearAcceptor := net.Pipe()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	for _, conn := range []net.Conn{dialer, nearDialer, acceptor, nearAcceptor} {
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		defer conn.Close()
	}
	tasks.Go(func() {
		const challengeBytes = 1 + len(magic) + 1 + nonceBytes + 2 + len("a")
		_, _ = io.CopyN(nearAcceptor, nearDialer, int64(challengeBytes))
		_, _ = io.CopyN(nearDialer, nearAcceptor, int64(challengeBytes))
		front, _, errFront := encrypt(nearDialer, a.tls, roleAcceptor)
		back, _, errBack := encrypt(nearAcceptor, a.tls, roleDialer)
		if errFront == nil && errBack == nil {
			tasks.Go(func() { _, _ = io.Copy(front, back) })
			_, _ = io.Copy(back, front)
		}
	})
	tasks.Go(func() {
		if err := b.admit(b.newSession(acceptor, roleAcceptor)); !errors.Is(err, errWrongKey) {
			t.Errorf("the acceptor got %v", err)
		}
	})
	s := a.newSession(dialer, roleDialer)
	s.purpose = purposeLink
	if err := s.offer("a", a.greeting()); !errors.Is(err, errWrongKey) {
		t.Errorf("the dialer got %v", err)
	}
}

func TestATransferNeedsTheLinkAsWellAsTheKey(t *testing.T) {
	link, other := &Link{trust: &trust{binding: binding("the link")}}, &Link{trust: &trust{binding: binding("another")}}
	transfer := hearing(t, nil, roleDialer).trust
	for name, c := range map[string]struct {
		link   *Link
		sender role
		want   error
	}{"the peer's": {link, roleAcceptor, nil}, "another link's": {other, roleAcceptor, ErrDown}, "our own": {link, roleDialer, ErrDown}} {
		said := voucher(c.link, &session{trust: transfer}, c.sender)
		if err := vouch(link, hearing(t, said, roleDialer)); !errors.Is(err, c.want) {
			t.Errorf("%s voucher: got %v, want %v", name, err, c.want)
		}
	}
}
