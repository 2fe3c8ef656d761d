package replica

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// maxTransferStall keeps a peer whose disk has hung from holding up this end.
const maxTransferStall = time.Minute

// patient is a connection that fails once it has made no progress for long.
type patient struct{ net.Conn }

func (c patient) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(maxTransferStall)) // if it is closed, the read says so
	return c.Conn.Read(p)
}

func (c patient) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(maxTransferStall))
	return c.Conn.Write(p)
}

// closeWith closes conn when ctx ends, or when the result is called.
func closeWith(ctx context.Context, conn net.Conn) func() {
	closeConn := func() { _ = conn.Close() } // the exchange has its own acknowledgement
	stop := context.AfterFunc(ctx, closeConn)
	return func() {
		stop()
		closeConn()
	}
}

func writeMessage(conn io.Writer, message any) error {
	encoded := proto.Encode(message)
	_, err := conn.Write(append(binary.LittleEndian.AppendUint16(nil, uint16(len(encoded))), encoded...))
	return err
}

func readMessage(conn io.Reader, message any) error {
	var length uint16
	if err := binary.Read(conn, binary.LittleEndian, &length); err != nil {
		return fmt.Errorf("read from the other replica: %w", err)
	}
	encoded := make([]byte, length)
	if _, err := io.ReadFull(conn, encoded); err != nil {
		return fmt.Errorf("read from the other replica: %w", err)
	}
	return proto.DecodeTransient(encoded, message)
}
