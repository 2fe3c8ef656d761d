package node

import (
	"crypto/tls"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
)

// certificates are the listeners' TLS settings, which a reload swaps all at once.
type certificates struct {
	current atomic.Pointer[map[proto.Door]*tls.Config]
}

// tlsFor returns nil for a listener without TLS. Each handshake gets the settings of its
// moment, so a reload touches no connection. The HTTP listener goes by proto.DoorQueueHTTP.
func (c *certificates) tlsFor(door proto.Door) *tls.Config {
	now := func() *tls.Config { return (*c.current.Load())[door] }
	if now() == nil {
		return nil
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: now().ClientAuth,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return now(), nil },
	}
}
