package mesh

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
)

// Mesh is one node's end of all its links. It is safe for concurrent use.
type Mesh struct {
	config     Config
	log        zerolog.Logger
	complaints complaints
	port       port
	seeds      []seed
	// life tells this process from others that have had, or have, its node id.
	life string
	keys atomic.Pointer[keyring]
	tls  *tls.Config

	handlers     snapshotMap[string, func(*Request)]
	connHandlers snapshotMap[string, func(proto.NodeID, net.Conn)]
	self         *Link
	links        snapshotMap[proto.NodeID, *Link] // live ones, self included; changed under mu
	changed      atomic.Pointer[chan struct{}]
	seeker       *seeker
	gossip       *gossip

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	// tasks is added to only by New, Start and the goroutines that it counts.
	tasks     sync.WaitGroup
	lifecycle sync.Mutex // orders Start and Close
	started   bool

	mu        sync.Mutex
	cluster   proto.ClusterID
	peers     map[proto.NodeID]*peer // self excluded
	lastEpoch uint64
}

// New binds the port. Register handlers, and call SetCluster if the id is
// known, before Start.
func New(config Config) (*Mesh, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	config.setDefaults()
	keys, err := newKeyring(config.Keys)
	if err != nil {
		return nil, err
	}
	encryption, err := newTLSConfig()
	if err != nil {
		return nil, fmt.Errorf("make a certificate for links: %w", err)
	}
	port, seeds, err := openPort(&config)
	if err != nil {
		return nil, err
	}
	m := &Mesh{
		config:    config,
		log:       config.Logger,
		port:      port,
		seeds:     seeds,
		life:      proto.RandomID(),
		tls:       encryption,
		peers:     make(map[proto.NodeID]*peer),
		lastEpoch: 1,
	}
	m.keys.Store(keys)
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.changed.Store(new(make(chan struct{})))
	m.seeker = newSeeker(m)
	m.gossip = newGossip(m)
	m.self = newLink(m, config.ID, m.life, m.lastEpoch)
	m.self.trust = &trust{binding: binding(rand.Text())}
	m.self.healthy.Store(true)
	m.links.set(config.ID, m.self)
	m.tasks.Go(m.self.loopBack)
	return m, nil
}

func openPort(config *Config) (port, []seed, error) {
	if config.Listen == "" {
		return port{}, nil, nil
	}
	p, err := bind(config.Listen)
	if err != nil {
		return port{}, nil, fmt.Errorf("listen for peers: %w", err)
	}
	seeds, err := parseSeeds(config.Join, p.number())
	if err != nil {
		return port{}, nil, errors.Join(err, p.close())
	}
	return p, seeds, nil
}

// Start begins to accept and to seek peers. It does not wait for any.
func (m *Mesh) Start() error {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	if m.started || m.ctx.Err() != nil {
		return errors.New("the mesh has already been started or closed")
	}
	m.started = true
	m.takeVitals()
	m.tasks.Go(m.pulse)
	if m.config.Listen == "" {
		return nil
	}
	if err := m.gossip.start(); err != nil {
		return fmt.Errorf("start gossip: %w", err)
	}
	m.tasks.Go(m.acceptAll)
	m.tasks.Go(m.seeker.run)
	for _, s := range m.seeds {
		m.tasks.Go(func() { m.seeker.follow(s) })
	}
	return nil
}

// Close drops every link, with whatever is still queued on it, and fails
// pending calls. It waits for handlers and callbacks, so they must not call it.
func (m *Mesh) Close() error {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	if m.ctx.Err() != nil {
		return nil
	}
	m.mu.Lock()
	m.cancel() // under the lock, so that no link is installed afterwards
	m.mu.Unlock()
	err := errors.Join(m.port.close(), m.gossip.stop())
	for _, l := range m.links.load() {
		l.fail(net.ErrClosed)
	}
	m.tasks.Wait()
	return err
}

// Self returns this node's id.
func (m *Mesh) Self() proto.NodeID { return m.config.ID }

// Addr returns the host:port by which another node can join this one, if any can.
func (m *Mesh) Addr() string {
	if m.config.Listen == "" {
		return ""
	}
	host := m.config.Advertise
	if host == "" {
		host = m.port.likelyIP().String()
	}
	return net.JoinHostPort(host, m.port.number())
}
