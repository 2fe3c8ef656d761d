package mesh

import (
	"bufio"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/flotillamq/flotilla/proto"
)

// Every TCP connection opens with four messages:
//
//	dialer:   challenge    purpose (1)  "FLT"  version (1)  nonce (32)  id length (1)  node id
//	acceptor: challenge
//	dialer:   greeting     length (2)  CBOR  proof (32)
//	acceptor: greeting
//
// The dialer offers its highest version, and the acceptor picks the one to use.
// A proof is the HMAC-SHA256 of both challenges, the sender's role and the CBOR.
// The acceptor proves nothing until the dialer has, so a stranger gets nothing
// to test guesses of the key against: only an empty greeting, with no proof.
const (
	protocolVersion  = 1
	magic            = "FLT"
	nonceBytes       = 32
	maxGreetingBytes = 1<<16 - 1

	roleDialer   = 'D'
	roleAcceptor = 'A'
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
	errWrongKey refusal = "the nodes have different cluster keys"
	errStranger refusal = "the other side does not speak Flotilla's cluster protocol"
)

type greeting struct {
	Node    details `cbor:"1,keyasint"`
	Service string  `cbor:"2,keyasint,omitempty"` // wanted by a dialer, for purposeService
	Refusal string  `cbor:"3,keyasint,omitempty"` // why the acceptor hangs up
}

// session is a connection during and after its handshake. Everything after the
// handshake goes through conn, so that is the place to layer encryption.
type session struct {
	conn       net.Conn
	key        []byte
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
	if err := s.writeGreeting(roleDialer, ours); err != nil {
		return err
	}
	if err := s.readGreeting(roleAcceptor); err != nil {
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
	if err = s.readGreeting(roleDialer); isRefusal(err) {
		_, _ = s.conn.Write([]byte{0, 0}) // a courtesy, for the dialer's log
	}
	return err
}

func unsupportedVersion(version byte) error {
	return refusal(fmt.Sprintf("the other node speaks version %d of the cluster protocol, and this one version %d", version, protocolVersion))
}

func (s *session) writeChallenge(self proto.NodeID) error {
	var nonce [nonceBytes]byte
	_, _ = rand.Read(nonce[:]) // documented never to fail
	b := append([]byte{byte(s.purpose)}, magic...)
	b = append(append(b, protocolVersion), nonce[:]...)
	b = append(append(b, byte(len(self))), self...)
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
	nonceAndLength, err := s.read(nonceBytes + 1)
	if err != nil {
		return 0, err
	}
	id, err := s.read(int(nonceAndLength[nonceBytes]))
	if err != nil {
		return 0, err
	}
	s.peer = proto.NodeID(id)
	s.transcript = append(append(append(s.transcript, opening...), nonceAndLength...), id...)
	return opening[1+len(magic)], nil
}

func (s *session) writeGreeting(role byte, g greeting) error {
	body := proto.Encode(g)
	b := binary.BigEndian.AppendUint16(nil, uint16(len(body)))
	_, err := s.conn.Write(append(append(b, body...), s.proof(role, body)...))
	return err
}

func (s *session) readGreeting(role byte) error {
	prefix, err := s.read(2)
	if err != nil {
		return err
	}
	length := int(binary.BigEndian.Uint16(prefix))
	if length == 0 {
		return errWrongKey
	}
	b, err := s.read(length + sha256.Size)
	if err != nil {
		return err
	}
	if !hmac.Equal(b[length:], s.proof(role, b[:length])) {
		return errWrongKey
	}
	if err := proto.DecodeTransient(b[:length], &s.theirs); err != nil {
		return refusal("the other node's greeting is unreadable: " + err.Error())
	}
	s.theirs.Node.Address = completeAddress(s.theirs.Node.Address, s.conn)
	return nil
}

func (s *session) proof(role byte, body []byte) []byte {
	mac := hmac.New(sha256.New, s.key)
	mac.Write(s.transcript)
	mac.Write([]byte{role})
	mac.Write(body)
	return mac.Sum(nil)
}

// read is unbuffered, so that what follows the handshake stays in the socket.
func (s *session) read(n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(s.conn, b)
	return b, err
}
