package config

import (
	"cmp"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
)

const (
	// MelonMQ's nodes know each other by their HTTP ports. Ours are as far from the
	// default cluster port as those are from theirs, so several nodes can share a host.
	melonHTTPPort    = 9090
	clusterPortShift = 6222 - melonHTTPPort

	defaultDiscoverySeconds = 5
	defaultTimeoutSeconds   = 15
)

func (m *melon) readCluster(httpPort int, local locator) {
	enabled, switched := m.boolean(inCluster+"Enabled", false)
	id, given := m.trimmed(inCluster + "NodeId")
	if id.text != "" {
		m.set(keyName, id.text, id.origin())
	} else if enabled && given {
		m.failf(id, "the node needs a name")
	}
	seeds := m.texts(inCluster + "SeedNodes")
	if !enabled {
		m.skip(inCluster, "NodeAddress", "SharedKey", "DiscoveryIntervalSeconds", "NodeTimeoutSeconds", "EnableReplication", "RequireQuorumForWrites", "Consistency")
		return
	}
	if key, _ := m.trimmed(inCluster + "SharedKey"); key.text != "" {
		m.set(keyClusterKey, key.text, key.origin())
	}
	address, given := m.trimmed(inCluster + "NodeAddress")
	if !given {
		address, address.text = switched, "http://"+net.JoinHostPort(loopback, strconv.Itoa(cmp.Or(httpPort, melonHTTPPort)))
	}
	count := m.setPeers(m.clusterEndpoint(address), seeds, local)
	m.readClusterTimes()
	m.shortfalls = slices.Concat(m.shortfalls, m.readConsistency(), unmet(demand{count >= productionFounders, "three " + inCluster + "SeedNodes"}))
}

// clusterEndpoint returns the cluster listener of the node with that URL.
func (m *melon) clusterEndpoint(v leaf) endpoint {
	u, err := parseWebURL(v.text)
	if err != nil {
		m.failf(v, "%v", err)
		return endpoint{}
	}
	if u.Scheme == "https" {
		m.set(keyEncryptLoopback, "true", v.origin()) // all other links are encrypted anyway
	}
	port, err := parseBetween(cmp.Or(u.Port(), schemePorts[u.Scheme]), 1, math.MaxUint16)
	if err != nil {
		m.failf(v, "the port: %v", err)
	}
	node := endpoint{host: strings.ToLower(u.Hostname()), port: strconv.Itoa(port + clusterPortShift), origin: v.origin()}
	if port+clusterPortShift < 1024 { // only root may listen there
		node.port = defaultClusterPort
	}
	if node.host == "localhost" {
		node.host = loopback
	}
	return node
}

// setPeers returns how many different seeds there are.
func (m *melon) setPeers(own endpoint, seeds []leaf, local locator) int {
	listener := own
	if !isLoopback(own.host) {
		listener.host = "" // the name may lead here through a translated address
		if !isWildcard(own.host) {
			m.set(keyAdvertise, own.host, own.origin)
		}
	}
	m.set(keyClusterAddr, listener.address(), own.origin)
	var peers []endpoint
	for _, v := range seeds {
		seed := m.clusterEndpoint(v)
		if !slices.ContainsFunc(peers, func(p endpoint) bool { return p.address() == seed.address() }) {
			peers = append(peers, seed)
		}
	}
	// A node that is its own only seed is the one that the others join.
	if m.err == nil && slices.ContainsFunc(peers, func(p endpoint) bool { return p.address() != own.address() }) {
		m.join(peers, whereabouts{listener, own, local})
	}
	return len(peers)
}

func (m *melon) readClusterTimes() {
	const discoveryPath, timeoutPath = inCluster + "DiscoveryIntervalSeconds", inCluster + "NodeTimeoutSeconds"
	discovery, _, _ := m.atLeast(discoveryPath, 1)
	timeout, v, _ := m.atLeast(timeoutPath, 2)
	if discovery = cmp.Or(discovery, defaultDiscoverySeconds); cmp.Or(timeout, defaultTimeoutSeconds) <= discovery {
		m.failf(v, "it must be more than DiscoveryIntervalSeconds, which is %d", discovery)
	}
	m.ignore("nodes watch each other at a fixed pace", discoveryPath, timeoutPath)
}

// readConsistency returns what production would miss. Whatever is asked for, writes go to a quorum.
func (m *melon) readConsistency() []string {
	const reason = "every write is replicated to a quorum"
	if on, _ := m.boolean(inCluster+"EnableReplication", true); !on {
		m.ignore(reason, inCluster+"EnableReplication")
	}
	quorum, _ := m.boolean(inCluster+"RequireQuorumForWrites", true)
	if !quorum {
		m.ignore(reason, inCluster+"RequireQuorumForWrites")
	}
	consistency, _ := m.choice(inCluster+"Consistency", "leader", "quorum")
	if consistency != "quorum" {
		m.ignore(reason, inCluster+"Consistency")
	}
	return unmet(demand{consistency == "quorum", inCluster + "Consistency=quorum"}, demand{quorum, inCluster + "RequireQuorumForWrites"})
}
