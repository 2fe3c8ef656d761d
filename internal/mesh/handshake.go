package mesh

import (
	"bufio"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/flotillamq/flotilla/proto"
)

// Every TCP connection opens with these steps:
//
//	dialer:   challenge    purpose (1)  "FLT"  version (1)  nonce (32)  flags (1)  id length (1)  node id
//	acceptor: challenge
//	both:     a TLS 1.3 handshake, unless both challenges have flagPlain
//	dialer:   greeting     length (2)  CBOR  proof (32)
//	acceptor: greeting
//
// The dialer offers its highest version, and the acceptor picks the one to use.
// A node that has not offered flagPlain goes on to TLS whatever it is told.
// A proof is an HMAC-SHA256 that covers both challenges, the secret that TLS
// exports, the sender's role and the CBOR.
// The acceptor proves nothing until the dialer has, so a stranger who dials gets
// nothing to test guesses of the key against: only an empty greeting.
const (
	protocolVersion  = 1
	magic            = "FLT"
	nonceBytes       = 32
	maxGreetingBytes = 1<<16 - 1

	flagPlain = 1 // the sender needs no encryption
)

// purpose is a connection's first byte.
type purpose byte

const (
	purposeGossip  purpose = 'G'
	purposeLink    purpose = 'L'
	purposeService purpose = 'S'
)

// refusal is a failure that an operator has to mend: retrying will not.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errWrongKey refusal = "the nodes have different cluster keys, or something between them alters their traffic"
	errStranger refusal = "the other side does not speak Flotilla's cluster protocol"
)

type greeting struct {
	Node    details `cbor:"1,keyasint"`
	Service string  `cbor:"2,keyasint,omitempty"` // wanted by a dialer, for purposeService
	Refusal string  `cbor:"3,keyasint,omitempty"` // why the acceptor hangs up
}

// session is a connection during and after its handshake.
type session struct {
	socket     net.Conn
	conn       net.Conn // the socket, or TLS over it
	tls        *tls.Config
	plain      bool // no challenge so far has asked for encryption
	trust      *trust
	transcript []byte // the challenges so far
	purpose    purpose
	peer       proto.NodeID
	theirs     greeting
	address    string // where the peer accepts connections

	// Only a link has these.
	ear    *ear
	reader *bufio.Reader
}

// offer is the dialer's whole handshake.
func (s *session) offer(self proto.NodeID, ours greeting) error {
	if err := s.writeChallenge(self); err != nil {
		return err
	}
	version, err := s.readChallenge()
	if err != nil {
		return err
	}
	if version != protocolVersion {
		return unsupportedVersion(version)
	}
	if err := s.secure(); err != nil {
		return err
	}
	if err := s.writeGreeting(ours); err != nil {
		return err
	}
	if err := s.readGreeting(); err != nil {
		return err
	}
	if s.theirs.Refusal != "" {
		return refusal(s.theirs.Refusal)
	}
	return nil
}

// examine is the acceptor's handshake, up to its own greeting.
func (s *session) examine(self proto.NodeID) error {
	version, err := s.readChallenge()
	if err != nil {
		return err
	}
	if err := s.writeChallenge(self); err != nil {
		return err
	}
	if version < protocolVersion {
		return unsupportedVersion(version)
	}
	if err := s.secure(); err != nil {
		return err
	}
	if err = s.readGreeting(); isRefusal(err) {
		_, _ = s.conn.Write([]byte{0, 0}) // a courtesy, for the dialer's log
	}
	return err
}

// secure follows the challenges. It starts TLS if either asked for it, and
// settles what the proofs are bound to.
func (s *session) secure() error {
	var secret []byte
	if !s.plain {
		conn, exported, err := encrypt(s.socket, s.tls, s.trust.role)
		if err != nil {
			return fmt.Errorf("start encryption: %w", err)
		}
		s.conn, secret = conn, exported
	}
	s.trust.binding = mac(secret, s.transcript)
	return nil
}

func unsupportedVersion(version byte) error {
	return refusal(fmt.Sprintf("the other node speaks version %d of the cluster protocol, and this one version %d", version, protocolVersion))
}

func (s *session) writeChallenge(self proto.NodeID) error {
	var nonce [nonceBytes]byte
	_, _ = rand.Read(nonce[:]) // documented never to fail
	b := append([]byte{byte(s.purpose)}, magic...)
	b = append(append(b, protocolVersion), nonce[:]...)
	var flags byte
	if s.plain {
		flags = flagPlain
	}
	b = append(append(b, flags, byte(len(self))), self...)
	s.transcript = append(s.transcript, b...)
	_, err := s.conn.Write(b)
	return err
}

func (s *session) readChallenge() (version byte, err error) {
	opening, err := s.read(1 + len(magic) + 1)
	if err != nil {
		return 0, err
	}
	p := purpose(opening[0])
	if s.purpose == 0 && (p == purposeGossip || p == purposeLink || p == purposeService) {
		s.purpose = p
	}
	if p == 0 || p != s.purpose || string(opening[1:1+len(magic)]) != magic {
		return 0, errStranger
	}
	middle, err := s.read(nonceBytes + 2)
	if err != nil {
		return 0, err
	}
	flags, idLength := middle[nonceBytes], middle[nonceBytes+1]
	id, err := s.read(int(idLength))
	if err != nil {
		return 0, err
	}
	s.peer = proto.NodeID(id)
	s.plain = s.plain && flags&flagPlain != 0
	s.transcript = append(append(append(s.transcript, opening...), middle...), id...)
	return opening[1+len(magic)], nil
}

func (s *session) writeGreeting(g greeting) error {
	body := proto.Encode(g)
	b := binary.BigEndian.AppendUint16(nil, uint16(len(body)))
	proof := s.trust.keys.prove(s.trust.binding.claim(s.trust.role, body))
	_, err := s.conn.Write(append(append(b, body...), proof...))
	return err
}

func (s *session) readGreeting() error {
	prefix, err := s.read(2)
	if err != nil {
		return err
	}
	length := int(binary.BigEndian.Uint16(prefix))
	if length == 0 {
		return errWrongKey
	}
	b, err := s.read(length + proofBytes)
	if err != nil {
		return err
	}
	e := &evidence{claim: s.trust.binding.claim(s.trust.role.other(), b[:length]), proof: b[length:]}
	if !s.trust.keys.accepts(e) {
		return errWrongKey
	}
	s.trust.latest.Store(e)
	if err := proto.DecodeTransient(b[:length], &s.theirs); err != nil {
		return refusal("the other node's greeting is unreadable: " + err.Error())
	}
	s.theirs.Node.Address = completeAddress(s.theirs.Node.Address, s.conn)
	return nil
}

// read is unbuffered, so that what follows the handshake stays in conn.
func (s *session) read(n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(s.conn, b)
	return b, err
}
