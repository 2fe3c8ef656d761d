package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/proto"
)

// doors are a node's listeners for clients. One that is off is nil.
type doors struct{ nats, queue, http, admin, sqs, monitor net.Listener }

func listen(c *config.Config, opened *closers) (*doors, error) {
	d := new(doors)
	for _, door := range []struct {
		key, address string
		listener     *net.Listener
	}{
		{"nats_addr", c.NATSAddr, &d.nats}, {"monitor_addr", c.MonitorAddr, &d.monitor}, {"queue_addr", c.QueueAddr, &d.queue},
		{"admin_addr", c.AdminAddr, &d.admin}, {"sqs_addr", c.SQSAddr, &d.sqs}, {"http_addr", c.HTTPAddr, &d.http},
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

// doorOf is for the listeners that speak HTTP.
func (d *doors) doorOf(listener net.Listener) proto.Door {
	switch listener {
	case d.admin:
		return proto.DoorAdmin
	case d.sqs:
		return proto.DoorSQS
	case d.monitor:
		return proto.DoorMonitor
	}
	return proto.DoorQueueHTTP
}

func (d *doors) addresses(c *config.Config) proto.Addresses {
	forNATS, forHTTP := addressOf(c.NATSAdvertise), monitor.Address{Host: c.Advertise}
	forNATS.Host = cmp.Or(forNATS.Host, c.Advertise)
	if c.HTTPYields && d.admin == nil {
		forHTTP.Host = "" // it is on loopback, whatever host the file gives to peers
	}
	return proto.Addresses{
		NATS: advertised(d.nats, forNATS), Queue: advertised(d.queue, monitor.Address{Host: c.Advertise}),
		SQS:  advertised(d.sqs, monitor.Address{Host: c.Advertise}),
		HTTP: advertised(d.http, forHTTP), Admin: advertised(cmp.Or(d.admin, d.http), forHTTP),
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
