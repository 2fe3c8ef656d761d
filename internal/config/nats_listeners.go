package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	defaultNATSPort = "4222"
	everywhere      = "0.0.0.0"
	loopback        = "127.0.0.1"
)

// endpoint is an address that several keys may each give a part of. A part that
// none gave is empty.
type endpoint struct{ host, port, origin string }

func (p endpoint) address() string { return net.JoinHostPort(p.host, p.port) }

// readAddress takes host:port, or a port alone.
func (p *endpoint) readAddress(e entry) error {
	text, err := e.text()
	if err != nil || !strings.Contains(text, ":") {
		return p.readPort(e)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return e.errorf("expected host:port, or a port")
	}
	p.host, e.value = cmp.Or(host, p.host), port
	return p.readPort(e)
}

// readAdvertised takes host:port, or a host alone.
func (p *endpoint) readAdvertised(e entry) error {
	if text, _ := e.text(); isHost(unbracket(text)) || text == "" {
		return p.readHost(e)
	}
	return p.readAddress(e)
}

func (p *endpoint) readHost(e entry) error {
	text, err := e.text()
	p.host, p.origin = unbracket(text), e.origin()
	return err
}

// readPort follows nats-server, to which 0 is no port and -1 any that is free.
func (p *endpoint) readPort(e entry) error {
	text, err := e.text()
	switch text {
	case "0":
		text = ""
	case "-1":
		text = "0"
	}
	p.port, p.origin = text, e.origin()
	return err
}

// setListeners opens nothing that the file's author did not ask for, but the HTTP
// listener on loopback, without which the node could not be operated.
func (f *natsFile) setListeners(path string) {
	f.clients.port, f.clients.origin = cmp.Or(f.clients.port, defaultNATSPort), cmp.Or(f.clients.origin, path)
	f.monitor.host = cmp.Or(f.monitor.host, f.clients.host)
	f.setListener(keyNATSAddr, f.clients, path)
	f.setListener(keyMonitorAddr, f.monitor, path)
	f.setListener(keyClusterAddr, f.peers, path)
	f.set(keyQueueAddr, off, path)
	f.set(keySQSAddr, off, path)
}

func (f *natsFile) setListener(key string, p endpoint, path string) {
	if p.port == "" {
		f.set(key, off, path)
		return
	}
	f.values = append(f.values, value{
		setting: lookup(key), text: net.JoinHostPort(cmp.Or(p.host, everywhere), p.port), origin: p.origin, implied: p.host == "",
	})
}

// settleNATS decides what a nats-server.conf leaves unsaid, now that variables and
// flags have had their say.
func (l *loader) settleNATS(dataDirChosen bool) error {
	l.confine(keyNATSAddr, &l.NATSAddr)
	l.confine(keyMonitorAddr, &l.MonitorAddr)
	if _, given := l.given[keyHTTPAddr]; !given {
		l.yieldHTTPPort()
	}
	// There, cluster.advertise is for peers alone.
	if host, _, _ := net.SplitHostPort(l.NATSAddr); l.NATSAdvertise == "" && l.given[keyAdvertise].implied && !isWildcard(host) {
		l.NATSAdvertise = net.JoinHostPort(host, "")
	}
	return l.checkStoreDir(dataDirChosen)
}

// confine keeps a listener that takes guests on loopback, where nats-server would open it to all for want of a host.
func (l *loader) confine(key string, address *string) {
	listener := clientListeners[slices.IndexFunc(clientListeners, func(c clientListener) bool { return c.key == key })]
	if !l.given[key].implied || l.Insecure || l.guestRole(listener) == "" {
		return
	}
	_, port, _ := net.SplitHostPort(*address)
	*address = net.JoinHostPort(loopback, port)
	l.Warnings = append(l.Warnings, fmt.Sprintf(
		"%s names no host, so it is on %s only; pass --insecure to listen on every interface, as nats-server does", l.describe(key), *address))
}

// yieldHTTPPort keeps a listener that the file knows nothing of out of the way of
// those that it does, and of other nodes on the machine.
func (l *loader) yieldHTTPPort() {
	l.HTTPYields = true
	_, own, _ := net.SplitHostPort(l.HTTPAddr)
	for _, address := range []string{l.NATSAddr, l.MonitorAddr, l.ClusterAddr} {
		if strings.HasSuffix(address, ":"+own) {
			l.HTTPAddr = net.JoinHostPort(loopback, "0")
		}
	}
}

// checkStoreDir keeps a node from coming up empty where clients expect their streams.
// Its own files have other names than nats-server's, so the two may lie side by side
// in a directory that was chosen by a variable or a flag.
func (l *loader) checkStoreDir(chosen bool) error {
	if streams, _ := fs.Glob(os.DirFS(l.DataDir), "jetstream/*/streams/*"); len(streams) == 0 {
		return nil
	}
	finding := fmt.Sprintf("%s: %s holds nats-server's streams, which Flotilla neither reads nor changes",
		l.describe(keyDataDir), filepath.Join(l.DataDir, "jetstream"))
	if !hasRun(l.DataDir) && !chosen {
		return fmt.Errorf("%s; pass --data-dir, and copy them from a running nats-server with flotilla import nats", finding)
	}
	l.Warnings = append(l.Warnings, finding+"; flotilla import nats copies them from a running nats-server")
	return nil
}

// hasRun reports whether a node has used a directory before.
func hasRun(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, "identity"))
	return err == nil
}
