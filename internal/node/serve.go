package node

import (
	"context"
	"math"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/api/metrics"
	queuemetrics "github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/internal/config"
)

// servers are the front doors at work.
type servers struct {
	*doors
	certificates
	config  *config.Config
	gateway *api.Service
	memory  int
	logger  zerolog.Logger

	running      *errgroup.Group
	nodeMetrics  *metrics.Node
	queueMetrics *queuemetrics.Tenants

	// lameDucks send each door's clients to other nodes.
	lameDucks []func()
}

// serve runs until stop ends, and then for as long as it takes to leave in good order.
func (d *doors) serve(stop context.Context, c *config.Config, e *engine, reloads <-chan Reload, logger zerolog.Logger) error {
	open, closeDoors := context.WithCancel(context.WithoutCancel(stop))
	defer closeDoors()
	defer e.giveBack()
	running, ctx := errgroup.WithContext(open)
	gateway := e.gateway
	s := &servers{
		doors: d, config: c, gateway: gateway, memory: int(min(e.memory, math.MaxInt)),
		logger: logger, running: running,
	}
	s.current.Store(&c.TLS)
	s.startMetrics(e)
	s.startNATS(ctx)
	s.startQueues(ctx)
	s.startSQS(ctx)
	s.startHTTP(ctx)

	chores, stopChores := context.WithCancel(ctx)
	defer stopChores()
	s.spawn(func() { gateway.RunAutopilot(chores, api.AutopilotConfig{RebuildAfter: c.RebuildAfter}) })
	s.spawn(func() { gateway.RunQueueGC(chores) })
	s.spawn(func() { gateway.RunAccess(chores) })
	s.spawn(func() { s.exportMetrics(chores, e.exporter) })
	s.spawn(func() { s.runReloads(ctx, e, reloads) })
	s.spawn(func() { gateway.RunLimits(ctx) })
	s.spawn(func() {
		// Its map no longer changes. The process stays, or a supervisor would only restart it.
		if e.awaitRemoval(ctx) {
			s.warnClients()
		}
	})
	select {
	case <-ctx.Done(): // a server has failed
	case <-stop.Done():
		logger.Info().Msg("handing over")
		stopChores()
		gateway.FlushUsage(ctx) // now too, since the other nodes may be stopping as well
		gateway.Retire()
		s.warnClients()
		e.handOver(ctx)
		closeDoors()
	}
	return running.Wait()
}

// spawn runs what cannot fail.
func (s *servers) spawn(run func()) {
	s.running.Go(func() error {
		run()
		return nil
	})
}

func (s *servers) warnClients() {
	for _, lameDuck := range s.lameDucks {
		lameDuck()
	}
}
