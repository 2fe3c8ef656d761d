package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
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
	var peers []endpoint
	for _, r := range f.routes {
		r.port = cmp.Or(r.port, f.peers.port, defaultClusterPort)
		peers = append(peers, r.endpoint)
	}
	f.join(peers, whereabouts{f.peers, f.advertised, local})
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
	case f.certifiedRoutes:
	case len(logins) == 1:
		f.set(keyClusterKey, logins[0].user+":"+logins[0].password, logins[0].origin)
	case len(logins) > 1:
		f.warnings = append(f.warnings, logins[1].origin+": the credentials differ between nodes, so they have no effect, and give no cluster key")
	case f.login.origin != "":
		f.warnings = append(f.warnings, f.login.origin+" has no effect: only a password in the clear gives a cluster key")
	}
}
