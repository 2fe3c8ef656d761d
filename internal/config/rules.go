package config

import (
	"fmt"
	"net"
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
	if err := l.checkCluster(); err != nil {
		return err
	}
	return l.checkListeners()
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

func (l *loader) checkListeners() error {
	var seen []listener
	for _, s := range settings {
		if s.kind != kindAddress || s.get(&l.Config) == "" {
			continue
		}
		address := s.get(&l.Config).(string)
		host, port, _ := net.SplitHostPort(address) // parseListener made it
		if exposure := l.exposure(s.key); exposure != "" && !isLoopback(host) && !l.Insecure {
			return fmt.Errorf("%s: %s is not loopback, and anyone who reaches it %s; pass --insecure to allow that",
				l.describe(s.key), address, exposure)
		}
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

// exposure says what a stranger can do at a listener. It is empty for one that demands credentials.
func (l *loader) exposure(key string) string {
	switch {
	case key == keyClusterAddr: // without a key, it admits nobody
		return ""
	case key == keyQueueAddr && l.QueueUsers != nil:
		return ""
	case key == keyHTTPAddr && l.APIKeys != nil && l.OpenReads:
		return "sees every queue and connection"
	case (key == keyHTTPAddr || key == keyAdminAddr) && l.APIKeys != nil:
		return ""
	case key == keySQSAddr && l.SQS.RequireAuth:
		return ""
	case key == keyMonitorAddr:
		return "sees every client and stream"
	}
	return "has full rights"
}

func (a listener) collidesWith(b listener) bool {
	return a.port == b.port && a.port != "0" && (a.host == b.host || isWildcard(a.host) || isWildcard(b.host))
}
