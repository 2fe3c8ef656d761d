package workload

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	sdk "github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	// attemptTimeout outlasts an election, but not every fault, so that requests
	// meet answers, refusals and silence.
	attemptTimeout = 2 * time.Second
	// callTimeout lets the SDK ride out most faults by itself, but not all.
	callTimeout = 3 * attemptTimeout
	// closeTimeout is enough for an orderly end, unless a fault is in the way.
	closeTimeout = attemptTimeout / 4
)

// protocol is a way to reach the cluster.
type protocol struct {
	dial     func(*client, *harness.Node) (disconnect func(), err error)
	patience time.Duration // for one request
	// pinned keeps the SDK to its first node, so that its traffic is forwarded. Otherwise it
	// learns the cluster, and follows the leaders.
	pinned bool
}

var (
	overNATS     = protocol{dial: dialNATS, patience: attemptTimeout}
	overHTTP     = protocol{dial: dialHTTP, patience: attemptTimeout}
	overSQS      = protocol{dial: dialSQS, patience: attemptTimeout}
	followingSDK = protocol{dial: dialSDK, patience: callTimeout}
	pinnedSDK    = protocol{dial: dialSDK, patience: attemptTimeout, pinned: true}
)

func dialNATS(c *client, n *harness.Node) (disconnect func(), err error) {
	conn, err := nats.Connect(n.URL(), nats.NoReconnect(), nats.Timeout(attemptTimeout), nats.FlusherTimeout(attemptTimeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})) // requests get their own errors
	if err != nil {
		return nil, err
	}
	if c.js, err = jetstream.New(conn, jetstream.WithPublishAsyncTimeout(attemptTimeout)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn.Close, nil
}

func dialHTTP(c *client, n *harness.Node) (disconnect func(), err error) {
	if c.api, err = admin.New(admin.Config{Servers: []string{n.HTTPAddr}}); err != nil {
		return nil, err
	}
	return c.api.Close, nil
}

func dialSDK(c *client, n *harness.Node) (disconnect func(), err error) {
	ctx, cancel := context.WithTimeout(c.load.ctx, attemptTimeout)
	defer cancel()
	if c.sdk, err = sdk.Connect(ctx, "melon://"+n.QueueAddr, sdk.Options{Name: c.name, SeedsOnly: c.via.pinned}); err != nil {
		return nil, err
	}
	return func() {
		ctx, cancel := context.WithTimeout(c.load.ctx, closeTimeout)
		defer cancel()
		_ = c.sdk.Close(ctx) // what it gives up on is already recorded as unknown
	}, nil
}
