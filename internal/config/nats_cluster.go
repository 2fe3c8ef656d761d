package config

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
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

// route is one of cluster.routes.
type route struct {
	endpoint
	login login
}

type login struct{ user, password, origin string }

// readRoutes never repeats a URL, which may hold a password.
func (f *natsFile) readRoutes(e entry) error {
	for i, item := range e.items() {
		text, err := item.text()
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, _ := url.Parse(text)
		// An unescaped / or # in a password would pass the user off as the host.
		if err != nil || u == nil || !isHost(u.Hostname()) || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			return e.errorf("route %d is not a URL such as nats://host:6222", i+1)
		}
		password, _ := u.User.Password()
		f.routes = append(f.routes, route{endpoint{u.Hostname(), u.Port(), e.origin()}, login{u.User.Username(), password, e.origin()}})
	}
	return nil
}

var bcryptHash = regexp.MustCompile(`^\$2[abxy]\$\d\d\$`)

// readRoutePassword passes over a hash, which may differ between nodes. Their routes
// have the password itself.
func (f *natsFile) readRoutePassword(e entry) error {
	text, err := e.text()
	if f.login.origin = e.origin(); !bcryptHash.MatchString(text) {
		f.login.password = text
	}
	return err
}

func (f *natsFile) setCluster(local locator) {
	f.setKey()
	if f.advertised.host != "" {
		f.imply(keyAdvertise, f.advertised.host, f.advertised.origin)
	}
	if port := f.advertised.port; port != "" && port != f.peers.port {
		f.warnings = append(f.warnings, f.advertised.origin+": the port has no effect, and peers are told the listener's")
	}
	if len(f.routes) == 0 {
		return
	}
	var join []string
	for i := range f.routes {
		r := &f.routes[i]
		r.port = cmp.Or(r.port, f.peers.port, defaultClusterPort)
		join = append(join, net.JoinHostPort(r.host, r.port))
	}
	f.imply(keyJoin, strings.Join(join, ","), f.routes[0].origin)
	f.census = f.countNodes(local)
	f.imply(keyExpect, strconv.Itoa(f.census.founders()), f.routes[0].origin)
}

func (f *natsFile) imply(key, text, origin string) {
	f.values = append(f.values, value{setting: lookup(key), text: text, origin: origin, implied: true})
}

// census is what a node's routes say of its cluster.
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
				"to be sure of one cluster, list the same founders in every node's routes, or pass --expect with a majority of the nodes to each",
				l.given[keyExpect].origin, l.Expect))
		}
	}
}

// setKey makes the cluster key of the routes' password. With several, no node could
// tell which the others would choose.
func (f *natsFile) setKey() {
	logins := []login{f.login}
	for _, r := range f.routes {
		logins = append(logins, r.login)
	}
	logins = slices.DeleteFunc(logins, func(l login) bool { return l.password == "" })
	logins = slices.CompactFunc(logins, func(a, b login) bool { return a.user == b.user && a.password == b.password })
	switch {
	case len(logins) == 1:
		f.set(keyClusterKey, logins[0].user+":"+logins[0].password, logins[0].origin)
	case len(logins) > 1:
		f.warnings = append(f.warnings, logins[1].origin+": the credentials differ between nodes, so they have no effect, and give no cluster key")
	case f.login.origin != "":
		f.warnings = append(f.warnings, f.login.origin+" has no effect: only a password in the clear gives a cluster key")
	}
}

func (f *natsFile) countNodes(local locator) census {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	own := make([]bool, len(f.routes))
	var lookups errgroup.Group
	lookups.SetLimit(concurrentLookups)
	for i, r := range f.routes {
		lookups.Go(func() error {
			own[i] = f.isOwn(ctx, r.endpoint, local)
			return nil
		})
	}
	_ = lookups.Wait() // none fails
	others := map[endpoint]bool{}
	for i, r := range f.routes {
		if !own[i] {
			others[r.endpoint] = true
		}
	}
	return census{nodes: 1 + len(others), listed: len(others) > 0 && slices.Contains(own, true)}
}

func (f *natsFile) isOwn(ctx context.Context, r endpoint, local locator) bool {
	switch {
	case strings.EqualFold(r.host, f.advertised.host) && r.port == cmp.Or(f.advertised.port, f.peers.port):
		return true
	case r.port != f.peers.port:
		return false
	}
	return local(ctx, r.host, f.peers.host)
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
