package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/link"
)

// Options are a Client's settings. The zero value of each is a sound default.
type Options struct {
	// Name identifies the application in the nodes' logs.
	Name string
	// Username and Password, or else Token, replace the URL's.
	Username, Password, Token string
	// Credentials replaces all those. It is asked at every login, perhaps on several
	// goroutines at once, and must return when its context ends. A failure is retried.
	Credentials func(context.Context) (Credentials, error)
	// TLS needs a melons:// URL, which without it trusts the system's roots. Unless it
	// has a ServerName, each node's certificate must be for the host that is dialled.
	// Its GetClientCertificate is asked for every connection.
	TLS *tls.Config
	// Dial opens sockets, in place of a net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// SeedsOnly keeps the Client to the URL's hosts, as behind a load balancer.
	SeedsOnly bool

	// Heartbeat is the time between heartbeats, 1 second by default. A node that is
	// silent for about six is given up.
	Heartbeat time.Duration
	// RetryFor is how long a call is tried if its context allows, 2 minutes by default.
	RetryFor time.Duration
	// MaxPending and MaxPendingBytes bound the unconfirmed publishes to each queue or
	// exchange, and each Consumer's acknowledgements. They are 1024 and 8 MiB by default.
	MaxPending, MaxPendingBytes int

	// Logger is told of lost connections and moves. By default nothing is logged.
	Logger *slog.Logger
}

// complete checks the options against the URL, and fills in the defaults.
func (o *Options) complete(e endpoint) error {
	switch {
	case o.TLS != nil && !e.secure:
		return badRequest("Options.TLS is set, so the URL must start with melons://")
	case min(o.Heartbeat, o.RetryFor) < 0 || min(o.MaxPending, o.MaxPendingBytes) < 0:
		return badRequest("the options' times and limits cannot be negative")
	}
	if e.secure && o.TLS == nil {
		o.TLS = &tls.Config{}
	}
	if o.Dial == nil {
		o.Dial = new(net.Dialer).DialContext
	}
	o.Heartbeat = cmp.Or(o.Heartbeat, time.Second)
	o.RetryFor = cmp.Or(o.RetryFor, 2*time.Minute)
	o.MaxPending = cmp.Or(o.MaxPending, 1024)
	o.MaxPendingBytes = cmp.Or(o.MaxPendingBytes, 8<<20)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return nil
}

func (o *Options) dialer(e endpoint) (*link.Dialer, error) {
	login, err := o.login(e)
	if err != nil {
		return nil, err
	}
	return &link.Dialer{
		Crew: crew.New(), Logger: o.Logger, Socket: o.Dial, TLS: o.TLS.Clone(),
		Name: o.Name, Login: login, Heartbeat: o.Heartbeat,
	}, nil
}
