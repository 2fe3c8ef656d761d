package devcluster

import (
	"errors"
	"fmt"
	"math"
	"net"
	"syscall"
)

// assignAddresses binds every port before any node does, so that a taken one is
// reported by name, and so that another cluster's /readyz is never taken for ours.
func (c *cluster) assignAddresses() error {
	for i, n := range c.nodes {
		for _, use := range []struct {
			flag    string
			first   uint16
			address *string
		}{
			{"--nats-port", c.NATSPort, &n.natsAddr},
			{"--queue-port", c.QueuePort, &n.queueAddr},
			{"--sqs-port", c.SQSPort, &n.sqsAddr},
			{"--http-port", c.HTTPPort, &n.httpAddr},
			{"--cluster-port", c.ClusterPort, &n.clusterAddr},
		} {
			listener, err := reserve(use.first, i)
			if err != nil {
				return fmt.Errorf("%w; choose others with %s, or free ones with --free-ports", err, use.flag)
			}
			defer listener.Close() // only at the end, so that no port is given twice
			*use.address = listener.Addr().String()
		}
	}
	return nil
}

func reserve(first uint16, offset int) (net.Listener, error) {
	port := int(first)
	if first != 0 {
		port += offset
	}
	if port > math.MaxUint16 {
		return nil, fmt.Errorf("there are not %d ports from %d on", size, first)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d is taken", port)
	}
	return listener, err
}
