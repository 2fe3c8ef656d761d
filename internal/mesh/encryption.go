package mesh

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
)

const (
	recordBytes   = 16 << 10 // the most that TLS puts in one record
	exporterLabel = "EXPORTER-flotilla-mesh"
)

// newTLSConfig serves both roles. Its certificate is a throw-away, which nobody
// checks: the ends prove the cluster key over the session's exported secret
// instead, and a relay, which has a different session with each, cannot.
func newTLSConfig() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	blank := new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		MinVersion:                  tls.VersionTLS13,
		InsecureSkipVerify:          true,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}

// onLoopback reports whether both ends of conn are, as far as this one can see.
func onLoopback(conn net.Conn) bool {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	return local != nil && remote != nil && local.IP.IsLoopback() && remote.IP.IsLoopback()
}

// encryptedConn is TLS that fills its records, and sends many in one system
// call. On its own, a tls.Conn makes a record and a call of every slice.
type encryptedConn struct {
	net.Conn // the socket, whose Close never waits to say goodbye, as that of TLS may
	session  *tls.Conn
	wire     *wire

	writing sync.Mutex
	records *bufio.Writer // to session
}

// encrypt runs the TLS handshake, and returns a secret that only its two ends have.
func encrypt(socket net.Conn, config *tls.Config, as role) (_ *encryptedConn, secret []byte, _ error) {
	w := &wire{Conn: socket, source: bufio.NewReaderSize(socket, readBufferBytes)}
	begin := tls.Server
	if as == roleDialer {
		begin = tls.Client
	}
	session := begin(w, config)
	if err := session.Handshake(); err != nil {
		return nil, nil, err
	}
	w.holding = true
	state := session.ConnectionState()
	secret, err := state.ExportKeyingMaterial(exporterLabel, nil, proofBytes)
	return &encryptedConn{Conn: socket, session: session, wire: w, records: bufio.NewWriterSize(session, recordBytes)}, secret, err
}

func (c *encryptedConn) Read(p []byte) (int, error) { return c.session.Read(p) }

func (c *encryptedConn) Write(p []byte) (written int, _ error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for written < len(p) {
		n, err := c.session.Write(p[written:min(len(p), written+batchBytes)])
		if err == nil {
			err = c.wire.flush()
		}
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// writeBatch stands in for a vectored write.
func (c *encryptedConn) writeBatch(pieces [][]byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	for _, p := range pieces {
		_, _ = c.records.Write(p) // Flush repeats the error
	}
	if err := c.records.Flush(); err != nil {
		return err
	}
	return c.wire.flush()
}

// wire is the socket as TLS sees it. After the handshake it holds records back
// until flush. So a reader that raises an alert never waits for a full socket.
type wire struct {
	net.Conn
	source  *bufio.Reader
	holding bool
	spare   []byte // flush's

	mu   sync.Mutex
	held []byte
}

func (w *wire) Read(p []byte) (int, error) { return w.source.Read(p) }

func (w *wire) Write(record []byte) (int, error) {
	if !w.holding {
		return w.Conn.Write(record)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, record...)
	return len(record), nil
}

// flush must not run twice at once.
func (w *wire) flush() error {
	w.mu.Lock()
	w.held, w.spare = w.spare[:0], w.held
	w.mu.Unlock()
	_, err := w.Conn.Write(w.spare)
	return err
}
