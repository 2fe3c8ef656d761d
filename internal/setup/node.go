package setup

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// minFounders is what a node in production asks for.
const minFounders = 3

var (
	// A name is also a file's.
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.@+-]{0,63}$`)
	hostPattern = regexp.MustCompile(`^(\*\.)?([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}$`)
)

// Node is a name, and the DNS names and IP addresses that its certificate
// covers. Peers and clients are told to use the first.
type Node struct {
	Name  string
	Hosts []string
}

// ParseNode reads NAME or NAME=HOST[,HOST...].
func ParseNode(text string) (Node, error) {
	name, hosts, hasHosts := strings.Cut(text, "=")
	n := Node{Name: name}
	if err := checkName(name); err != nil || !hasHosts {
		return n, err
	}
	for text := range strings.SplitSeq(hosts, ",") {
		host, err := parseHost(text)
		if err != nil {
			return n, err
		}
		n.Hosts = append(n.Hosts, host)
	}
	return n, nil
}

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a name: use up to 64 letters, digits and . _ - @ +, with a letter or digit first", name)
	}
	return nil
}

func parseHost(text string) (string, error) {
	host := strings.ToLower(text)
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && ip.Zone() == "" && !ip.IsUnspecified() {
		return ip.Unmap().String(), nil
	}
	// Digits and dots alone are a mistyped IP address.
	if !hostPattern.MatchString(host) || len(host) > 253 || strings.Trim(host, "0123456789.") == "" {
		return "", fmt.Errorf("%q is not a host that others can reach: use a DNS name or an IP address, without a port", text)
	}
	return host, nil
}

// defaultHost takes the name of a node that has no hosts for one.
func (n *Node) defaultHost() error {
	if len(n.Hosts) > 0 {
		return nil
	}
	host, err := parseHost(n.Name)
	n.Hosts = []string{host}
	return err
}

// checkFounders also gives each its default host.
func checkFounders(nodes []Node) error {
	if len(nodes) < minFounders {
		return fmt.Errorf("a cluster for production needs at least %d nodes, not %d", minFounders, len(nodes))
	}
	for i := range nodes {
		n := &nodes[i]
		switch err := n.defaultHost(); {
		case err != nil:
			return err
		case slices.ContainsFunc(nodes[:i], func(other Node) bool { return strings.EqualFold(other.Name, n.Name) }):
			return fmt.Errorf("two nodes are named %q", n.Name)
		case strings.HasPrefix(n.Hosts[0], "*"):
			return fmt.Errorf("the first host of %s is the one to dial, so it cannot be a wildcard", n.Name)
		case n.onLoopback() != nodes[0].onLoopback():
			return fmt.Errorf("only one of %s and %s is on loopback, where the other cannot reach it", nodes[0].Name, n.Name)
		}
	}
	return nil
}

func (n Node) onLoopback() bool {
	ip, _ := netip.ParseAddr(n.Hosts[0])
	return ip.IsLoopback() || n.Hosts[0] == "localhost"
}

// listenHost is every interface off loopback, since the host may be that of a NAT.
func (n Node) listenHost() string {
	switch {
	case !n.onLoopback():
		return "0.0.0.0"
	case n.Hosts[0] == "localhost":
		return "127.0.0.1"
	}
	return n.Hosts[0]
}

// template is for a server alone, so that a node's certificate logs no client in.
func (n Node) template() *x509.Certificate {
	t := &x509.Certificate{Subject: pkix.Name{CommonName: n.Name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range n.Hosts {
		if ip, err := netip.ParseAddr(host); err == nil {
			t.IPAddresses = append(t.IPAddresses, ip.AsSlice())
		} else {
			t.DNSNames = append(t.DNSNames, host)
		}
	}
	if n.onLoopback() && !slices.Contains(t.DNSNames, "localhost") {
		t.DNSNames = append(t.DNSNames, "localhost")
	}
	return t
}
