package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/admin"
	"github.com/flotillamq/flotilla/api/nats"
	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/proto"
)

// doors are a node's listeners for clients. One that is off is nil.
type doors struct{ nats, http, admin, monitor net.Listener }

func listen(c *config.Config, opened *closers) (*doors, error) {
	d := new(doors)
	for _, door := range []struct {
		key, address string
		listener     *net.Listener
	}{
		{"nats_addr", c.NATSAddr, &d.nats}, {"monitor_addr", c.MonitorAddr, &d.monitor}, {"admin_addr", c.AdminAddr, &d.admin}, {"http_addr", c.HTTPAddr, &d.http},
	} {
		if door.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", door.address)
		if door.listener == &d.http && c.HTTPYields && errors.Is(err, syscall.EADDRINUSE) {
			listener, err = net.Listen("tcp", net.JoinHostPort(addressOf(door.address).Host, "0"))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", door.key, err)
		}
		*door.listener = listener
		opened.add(func() error {
			_ = listener.Close() // its server has, unless the start failed
			return nil
		})
	}
	return d, nil
}

func (d *doors) addresses(c *config.Config) proto.Addresses {
	forNATS, forHTTP := addressOf(c.NATSAdvertise), monitor.Address{Host: c.Advertise}
	forNATS.Host = cmp.Or(forNATS.Host, c.Advertise)
	if c.HTTPYields && d.admin == nil {
		forHTTP.Host = "" // it is on loopback, whatever host the file gives to peers
	}
	return proto.Addresses{
		NATS: advertised(d.nats, forNATS), HTTP: advertised(d.http, forHTTP), Admin: advertised(cmp.Or(d.admin, d.http), forHTTP),
	}
}

// addressOf leaves zero what hostPort lacks.
func addressOf(hostPort string) monitor.Address {
	host, digits, _ := net.SplitHostPort(hostPort)
	port, _ := strconv.Atoi(digits)
	return monitor.Address{Host: host, Port: port}
}

// advertised is where clients should look for a listener. One on every
// interface, with no host given, goes by the machine's name.
func advertised(listener net.Listener, given monitor.Address) string {
	if listener == nil {
		return ""
	}
	bound, host := listener.Addr().(*net.TCPAddr), given.Host
	if host == "" {
		host = bound.IP.String()
		if name, err := os.Hostname(); err == nil && bound.IP.IsUnspecified() {
			host = name
		}
	}
	return net.JoinHostPort(host, strconv.Itoa(cmp.Or(given.Port, bound.Port)))
}

// serve runs until stop ends, and then for as long as it takes to leave in good order.
func (d *doors) serve(stop context.Context, c *config.Config, e *engine, logger zerolog.Logger) error {
	open, closeDoors := context.WithCancel(context.WithoutCancel(stop))
	defer closeDoors()
	servers, ctx := errgroup.WithContext(open)
	gateway, warnClients := e.gateway, func() {}
	piloting, stopPilot := context.WithCancel(ctx)
	defer stopPilot()
	servers.Go(func() error {
		gateway.RunAutopilot(piloting, api.AutopilotConfig{RebuildAfter: c.RebuildAfter})
		return nil
	})
	if d.nats != nil {
		server := nats.NewServer(nats.Config{
			Listener: d.nats, Tenant: gateway.Tenant(proto.DefaultTenant), Cluster: gateway, MaxMemory: int(min(e.memory, math.MaxInt)),
			MaxPayload: c.NATSMaxPayload, MaxPending: c.NATSMaxPending, MaxPendingTotal: c.NATSMaxPendingTotal,
			MaxConnections: c.NATSMaxConnections, MaxSubscriptions: c.NATSMaxSubscriptions, ClusterName: c.ClusterName, Node: d.describeNode(c, e), Logger: logger,
		})
		servers.Go(func() error { return server.Serve(ctx) })
		if d.monitor != nil {
			servers.Go(func() error { return serveHTTP(ctx, d.monitor, server.Monitoring(), logger) })
		}
		warnClients = server.LameDuck
		servers.Go(func() error {
			// Its map no longer changes. The process stays, or a supervisor would only restart it.
			if e.awaitRemoval(ctx) {
				server.LameDuck()
			}
			return nil
		})
	}
	operations := admin.Config{Service: gateway, Tenant: func(name string) admin.Tenant {
		if tenant := gateway.Tenant(name); tenant != nil {
			return tenant
		}
		return nil
	}}
	routes := admin.Probes | admin.Operator
	for _, listener := range []net.Listener{d.admin, d.http} {
		if listener != nil {
			handler := admin.NewHandler(operations, routes)
			servers.Go(func() error { return serveHTTP(ctx, listener, handler, logger) })
			routes = admin.Probes // only the first has the operator routes
		}
	}
	select {
	case <-ctx.Done(): // a server has failed
	case <-stop.Done():
		logger.Info().Msg("handing over")
		stopPilot()
		gateway.Retire()
		warnClients()
		e.handOver(ctx)
		closeDoors()
	}
	return servers.Wait()
}

func (d *doors) describeNode(c *config.Config, e *engine) monitor.Node {
	node := monitor.Node{
		Ready: e.gateway.Ready, Cluster: addressOf(c.ClusterAddr), Join: c.Join, DataDir: c.DataDir, MaxMemory: int(min(e.memory, math.MaxInt)),
		Quotas: c.Quotas(),
	}
	if d.monitor != nil {
		node.Monitor = addressOf(d.monitor.Addr().String())
	}
	return node
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, logger zerolog.Logger) error {
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(logger.With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger(), "", 0),
	}
	admin.LimitConnections(server)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
