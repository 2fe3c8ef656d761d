package node

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/metrics"
	"github.com/flotillamq/flotilla/api/nats/herald"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/datadir"
	"github.com/flotillamq/flotilla/internal/gauge"
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/internal/telemetry/otlp"
	"github.com/flotillamq/flotilla/meta"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica"
	"github.com/flotillamq/flotilla/store/seal"
)

// These leave part of a usual grace period for closing files.
const (
	handOverTimeout = 4 * time.Second
	giveBackTimeout = time.Second
)

// engine is all of a node but its front doors.
type engine struct {
	gateway  *api.Service
	host     *replica.Host
	group    *meta.Group
	links    *mesh.Mesh
	ring     *seal.Ring // the keys of what the node stores
	memory   uint64     // the process's budget
	syncs    prometheus.Histogram
	exporter *otlp.Exporter // nil without an endpoint
}

// handOver gives the node's leaderships away, so that its exit costs no election.
func (e *engine) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	var both sync.WaitGroup
	both.Go(func() { e.host.Retire(ctx) })
	both.Go(func() { e.group.HandOver(ctx) })
	both.Wait()
}

// giveBack returns what the clients of the closed doors held, so that others get it at once.
func (e *engine) giveBack() {
	ctx, cancel := context.WithTimeout(context.Background(), giveBackTimeout)
	defer cancel()
	e.gateway.FlushAudit(ctx)
	e.gateway.AwaitSubscribers(ctx)
	e.gateway.FlushUsage(ctx)
}

// awaitRemoval reports whether the node was removed from its cluster before ctx ended.
func (e *engine) awaitRemoval(ctx context.Context) bool {
	for {
		changed := e.group.Changed()
		if errors.Is(e.group.Err(), meta.ErrRemoved) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// startEngine opens every part before it starts any, so that each has its mesh
// handlers in place before a peer can call.
func (m Machine) startEngine(c *config.Config, dir *datadir.Dir, ring *seal.Ring, addresses proto.Addresses, opened *closers, logger zerolog.Logger) (*engine, error) {
	memory := gauge.LimitMemory(uint64(c.MaxMemory))
	resources := gauge.Start(gauge.Config{
		FS: m.FS, Dir: c.DataDir, MinFreeBytes: uint64(c.MinFreeBytes), MaxMemory: memory, Logger: logger,
	})
	opened.add(resources.Close)
	disk := resources.FS()
	var replicas atomic.Pointer[replica.Host]
	links, err := mesh.New(mesh.Config{
		ID: dir.ID, Name: c.Name, Tags: c.Tags, Addresses: addresses,
		Listen: c.ClusterAddr, Advertise: c.Advertise, Join: c.Join, Keys: c.ClusterKeys.Strings(), EncryptLoopback: c.ClusterEncryptLoopback,
		Dial: m.Dial, Now: m.Now, FreeBytes: resources.FreeBytes,
		Shortage: func() proto.Shortage {
			if h := replicas.Load(); h != nil {
				return resources.Shortage() | h.Overdrawn()
			}
			return resources.Shortage()
		},
		Healthy: func() bool { h := replicas.Load(); return h == nil || h.Healthy() },
		Logger:  logger,
	})
	if err != nil {
		return nil, err
	}
	opened.add(links.Close)
	network := raftnet.New(links)

	// The replicas call on these two only once they have started.
	var group *meta.Group
	var gateway *api.Service
	var metaDisk atomic.Pointer[meta.Group]
	syncs := metrics.NewSyncs()
	host, err := replica.Open(replica.Config{
		FS: disk, Keys: ring, WALDir: dir.WALDir(), StreamsDir: dir.StreamsDir(), AsideDir: dir.AsideDir(), Fresh: dir.Fresh,
		Mesh: links, Network: network, ScrubRate: c.ScrubRate, Quotas: c.Quotas(), ShortOfDisk: resources.Shortage().Has(proto.ShortOfDisk), Logger: logger,
		DiskHealthy: func() bool { g := metaDisk.Load(); return resources.Healthy() && (g == nil || g.DiskHealthy()) },
		OnSync:      func(took time.Duration) { syncs.Observe(took.Seconds()) },
		Announce:    func(lead *proto.Lead, event *proto.Event) { gateway.Announce(lead, event) },
		Renew: func(ctx context.Context, stream proto.StreamID, lost proto.MemberID) error {
			return gateway.RenewReplica(ctx, stream, lost)
		},
		DropDurable: func(ctx context.Context, stream proto.StreamID, name string, id uint64) error {
			_, err := group.DeleteConsumer(ctx, stream, name, id)
			return err
		},
		Settle: func(ctx context.Context, stream proto.StreamID, layout uint64) error {
			return group.Settle(ctx, stream, layout)
		},
	})
	if err != nil {
		return nil, err
	}
	opened.add(host.Close)
	replicas.Store(host)
	if err := dir.Commit(); err != nil {
		return nil, err
	}

	group, err = meta.Open(meta.Config{
		Dir: dir.MetaDir(), AsideDir: dir.AsideDir(), FS: disk, Keys: ring, Cluster: host.Cluster(), Name: c.Name, Expect: c.Expect, HasSeeds: len(c.Join) > 0,
		ExpectAmong: c.ExpectAmong, ExpectUnsure: c.ExpectUnsure,
		Mesh: links, Network: network, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	opened.add(group.Close)
	metaDisk.Store(group)
	if len(c.Join) == 0 && len(group.Peers()) > 1 {
		logger.Warn().Msg("join is not set and peers' addresses are not stored, so this node can only wait for the others to find it")
	}
	gateway = api.New(links, group, host, logger)
	opened.add(func() error { gateway.Close(); return nil })
	if gateway.SetSecretKeys([]byte(dir.Key)); len(c.ClusterKeys) > 0 {
		gateway.SetSecretKeys(c.ClusterKeys.Bytes()...)
	}
	gateway.SetAccess(proto.Access(c.Access))
	gateway.SetQueuePolicy(c.QueuePolicy)
	gateway.SetSpoolDir(dir.SpoolDir())
	opened.add(startHerald(gateway, memory))

	exporter, err := startExport(c, gateway, opened, logger)
	if err != nil {
		return nil, err
	}

	e := &engine{gateway, host, group, links, ring, memory, syncs, exporter}
	gateway.KeepEncrypted(ring, func() ([]seal.KeyID, error) { return e.rekey(dir) })

	if err := links.Start(); err != nil {
		return nil, err
	}
	// Closed first as well: the others elect new leaders as soon as the links go.
	opened.add(links.Close)
	host.Start()
	group.Start(host)
	return e, nil
}

// startHerald runs with the NATS listener off too: the clients of a stream that is
// led here may be on any node.
func startHerald(gateway *api.Service, memory uint64) (stop func() error) {
	h := herald.New(herald.Config{
		Tenant: func(name string) herald.Tenant { return gateway.TenantOf(name) }, MapChanged: gateway.MapChanged,
		MaxHeldBytes: int64(min(memory/8, 256<<20)),
	})
	gateway.WatchLeads(h.Watch)
	gateway.ObserveStreams(h.Observe)
	return func() error { h.Close(); return nil }
}
