package node

import (
	"crypto/tls"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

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

// expiries says when each listener's certificate expires.
func (c *certificates) expiries() map[string]time.Time {
	expiries := map[string]time.Time{}
	for door, settings := range *c.current.Load() {
		if settings != nil {
			expiries[string(door)] = settings.Certificates[0].Leaf.NotAfter
		}
	}
	return expiries
}

const handshakeLogPause = time.Minute

// serverLog is that of an http.Server. Anybody can fail a handshake, so it tells of one in each
// handshakeLogPause, and counts the rest. Its log.Logger makes one Write at a time.
type serverLog struct {
	logger     zerolog.Logger
	quietUntil time.Time
	unreported int
}

func (l *serverLog) Write(line []byte) (int, error) {
	message := strings.TrimSpace(string(line))
	switch now := time.Now(); {
	case !strings.HasPrefix(message, "http: TLS handshake error"):
		l.logger.Warn().Msg(message)
	case now.Before(l.quietUntil):
		l.unreported++
	default:
		l.logger.Warn().Int("unreported", l.unreported).Msgf("%.300s", message) // the rest may be a client's list of ciphers
		l.quietUntil, l.unreported = now.Add(handshakeLogPause), 0
	}
	return len(line), nil
}
