package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/flotillamq/flotilla/proto"
)

// check applies the rules that span settings.
func (l *loader) check() error {
	if l.NATSMaxPending < l.NATSMaxPayload {
		return fmt.Errorf("%s is less than %s, so one message could cut a client off",
			l.describe(keyMaxPending), l.describe(keyMaxPayload))
	}
	if l.NATSMaxPendingTotal > 0 && l.NATSMaxPendingTotal < l.NATSMaxPending {
		return fmt.Errorf("%s is less than %s, which is for one client", l.describe(keyMaxPendingTotal), l.describe(keyMaxPending))
	}
	if l.MonitorAddr != "" && l.NATSAddr == "" {
		return fmt.Errorf("%s reports on the NATS listener, but %s is off", l.describe(keyMonitorAddr), l.describe(keyNATSAddr))
	}
	if l.ClusterKeys.checkLength(advisedKeyBytes) != nil {
		l.Warnings = append(l.Warnings, "the cluster key is short enough to guess; "+makeOne)
	}
	if l.NATSTLSFirst && l.NATSAddr != "" && l.TLS[proto.DoorNATS] == nil {
		return fmt.Errorf("%s needs TLS on %s", l.describe(keyNATSTLSFirst), keyNATSAddr)
	}
	if l.evadesClientCerts() {
		return fmt.Errorf("%s would be a way round the client certificates that %s requires", l.describe(keyNATSTLSOptional), keyNATSAddr)
	}
	l.warnOfClearText()
	// Production comes first, since its list includes what the others would stop at.
	return cmp.Or(l.checkProduction(), l.checkCluster(), l.checkExposure(l.describe), l.checkPorts())
}

// evadesClientCerts reports whether a NATS client could do without a required certificate, by doing without TLS.
func (c *Config) evadesClientCerts() bool {
	config := c.TLS[proto.DoorNATS]
	return c.NATSTLSOptional && config != nil && config.ClientAuth == tls.RequireAndVerifyClientCert
}

func (l *loader) checkCluster() error {
	cause := keyJoin
	if len(l.Join) == 0 {
		if l.Expect == 1 {
			return nil
		}
		cause = keyExpect // this node waits for others to join it
	}
	if l.ClusterAddr == "" {
		return fmt.Errorf("%s needs other nodes, but %s is off", l.describe(cause), l.describe(keyClusterAddr))
	}
	if len(l.ClusterKeys) == 0 {
		return fmt.Errorf("%s needs the key that the nodes share: set FLOTILLA_CLUSTER_KEY or --cluster-key-file", l.describe(cause))
	}
	return nil
}

type listener struct{ key, host, port string }

func (l *loader) checkPorts() error {
	var seen []listener
	for _, s := range settings {
		if s.kind != kindAddress || l.address(s.key) == "" {
			continue
		}
		host, port, _ := net.SplitHostPort(l.address(s.key)) // parseListener made it
		this := listener{s.key, host, port}
		for _, other := range seen {
			if this.collidesWith(other) {
				return fmt.Errorf("%s and %s both use port %s", l.describe(other.key), l.describe(s.key), port)
			}
		}
		seen = append(seen, this)
	}
	return nil
}

func (a listener) collidesWith(b listener) bool {
	return a.port == b.port && a.port != "0" && (a.host == b.host || isWildcard(a.host) || isWildcard(b.host))
}
