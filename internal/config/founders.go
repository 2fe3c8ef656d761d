package config

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	lookupTimeout     = 2 * time.Second // for all routes together
	concurrentLookups = 16
)

// join is for the formats that list a node's peers, but do not say how many found the cluster.
func (s *source) join(peers []endpoint, self whereabouts) {
	addresses := make([]string, len(peers))
	for i, p := range peers {
		addresses[i] = p.address()
	}
	s.census = self.countNodes(peers)
	s.imply(keyJoin, strings.Join(addresses, ","), peers[0].origin)
	s.imply(keyExpect, strconv.Itoa(s.census.founders()), peers[0].origin)
}

// census is what a node's routes, or seeds, say of its cluster.
type census struct {
	nodes int // this one, and the others in the routes
	// listed says that the routes name this node beside others, so it is a founder.
	// Otherwise they may name all the others, or some seeds, or many nodes by one name.
	listed bool
}

// founders is a majority of the nodes, so that they cannot found two clusters.
func (c census) founders() int { return max(c.nodes/2+1, 2) }

// settleFounders tells the founding how far it can trust a count that came from the routes.
func (l *loader) settleFounders(c census) {
	switch {
	case !l.given[keyExpect].implied:
	case !l.given[keyJoin].implied: // the count falls with the routes
		l.Expect = 0
		delete(l.given, keyExpect)
	default:
		if l.ExpectAmong, l.ExpectUnsure = c.nodes, !c.listed; l.ExpectUnsure {
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s does not tell how many nodes there are, so %d found a new cluster, unless seeds do; "+
				"to be sure of one cluster, list the same founders on every node, or pass --expect with a majority of the nodes to each",
				l.given[keyExpect].origin, l.Expect))
		}
	}
}

// whereabouts is how a node knows itself among its peers.
type whereabouts struct {
	listener, advertised endpoint
	local                locator
}

func (w whereabouts) countNodes(peers []endpoint) census {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	own := make([]bool, len(peers))
	var lookups errgroup.Group
	lookups.SetLimit(concurrentLookups)
	for i, p := range peers {
		lookups.Go(func() error {
			own[i] = w.isOwn(ctx, p)
			return nil
		})
	}
	_ = lookups.Wait() // none fails
	others := map[string]bool{}
	for i, p := range peers {
		if !own[i] {
			others[p.address()] = true
		}
	}
	return census{nodes: 1 + len(others), listed: len(others) > 0 && slices.Contains(own, true)}
}

func (w whereabouts) isOwn(ctx context.Context, p endpoint) bool {
	switch {
	case strings.EqualFold(p.host, w.advertised.host) && p.port == cmp.Or(w.advertised.port, w.listener.port):
		return true
	case p.port != w.listener.port:
		return false
	}
	return w.local(ctx, p.host, w.listener.host)
}

// locator reports whether host leads to this machine's listener on listenHost.
type locator func(ctx context.Context, host, listenHost string) bool

// isLocal goes by the machine's name first, since a pod's may not resolve until it is ready.
func isLocal(ctx context.Context, host, listenHost string) bool {
	label, _, _ := strings.Cut(host, ".")
	if name, err := os.Hostname(); strings.EqualFold(host, listenHost) || err == nil && (strings.EqualFold(host, name) || strings.EqualFold(label, name)) {
		return true
	}
	addresses := addressesOf(ctx, host)
	if !isWildcard(listenHost) {
		return shareAny(addresses, addressesOf(ctx, listenHost))
	}
	return isWildcard(host) || slices.ContainsFunc(addresses, netip.Addr.IsLoopback) || shareAny(addresses, interfaceAddresses())
}

// addressesOf returns none for a name that does not resolve, which is then taken for another node's.
func addressesOf(ctx context.Context, host string) []netip.Addr {
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i, a := range addresses {
		addresses[i] = a.Unmap()
	}
	return addresses
}

func interfaceAddresses() (addresses []netip.Addr) {
	networks, _ := net.InterfaceAddrs() // without them, names still tell
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}

func shareAny(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(address netip.Addr) bool { return slices.Contains(b, address) })
}
