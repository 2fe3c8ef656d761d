// Package devcluster runs a cluster of real node processes on loopback, for
// trying Flotilla out.
//
// Invariants:
//   - No node outlives Run. On Linux, none outlives the process either, however
//     that ends.
//   - A node that ends before the cluster is ready fails Run. One that ends
//     later is started again, on the same ports and data.
//
// It is not for import outside Flotilla, and may change in any release.
package devcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/internal/datadir"
	"github.com/flotillamq/flotilla/internal/wake"
)

const (
	size         = 3
	startTimeout = 2 * time.Minute
)

// Options says where and how the cluster runs.
type Options struct {
	Program string // the flotilla binary
	DataDir string
	// These are the first node's, and the others count up. Zero picks free ports.
	NATSPort, QueuePort, SQSPort, HTTPPort, ClusterPort uint16
	// RestartAfter is how long a node that has ended stays down. Zero is for good.
	RestartAfter time.Duration
	Out          io.Writer
}

type cluster struct {
	Options
	nodes []*node
	out   *log.Logger
	ready chan struct{} // closed once every node has been ready
}

// Run starts the nodes, and keeps them running until ctx ends.
func Run(ctx context.Context, options Options) error {
	if err := os.MkdirAll(options.DataDir, 0o700); err != nil {
		return fmt.Errorf("make the data directory: %w", err)
	}
	lock, err := datadir.Lock(options.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()

	c := &cluster{Options: options, out: log.New(options.Out, "", 0), ready: make(chan struct{})}
	if err := c.prepare(); err != nil {
		return err
	}
	c.out.Printf("Starting %d nodes in %s", size, c.DataDir)
	group, running := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		group.Go(func() error { return c.supervise(running, n) })
	}
	group.Go(func() error { return c.announce(running) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	c.out.Printf("\nStopped. The data stays in %s.", c.DataDir)
	return nil
}

func (c *cluster) prepare() error {
	for i := range size {
		name := fmt.Sprint("n", i+1)
		c.nodes = append(c.nodes, &node{name: name, logPath: filepath.Join(c.DataDir, name+".log")})
	}
	if err := c.assignAddresses(); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := os.WriteFile(n.logPath, nil, 0o600); err != nil {
			return err
		}
	}
	return c.ensureKey()
}

func (c *cluster) keyPath() string { return filepath.Join(c.DataDir, "cluster.key") }

// ensureKey keeps an earlier run's key, so that nodes added by hand still fit.
func (c *cluster) ensureKey() error {
	key, err := os.ReadFile(c.keyPath())
	if len(key) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(c.keyPath(), []byte(rand.Text()+"\n"), 0o600)
}

// supervise runs one node until ctx ends.
func (c *cluster) supervise(ctx context.Context, n *node) error {
	started := func() {}
	for {
		end := n.run(ctx, c.Program, c.arguments(n), started)
		switch {
		case ctx.Err() != nil:
			return nil
		case !c.isReady():
			return fmt.Errorf("%s did not start (%s); see %s", n.name, end, n.logPath)
		case c.RestartAfter == 0:
			c.out.Printf("%s ended (%s). To start it again:\n  %s", n.name, end, shellCommand(c.Program, c.arguments(n)))
			<-ctx.Done()
			return nil
		}
		c.out.Printf("%s ended (%s). Starting it again in %s.", n.name, end, c.RestartAfter)
		if !wake.Sleep(ctx, c.RestartAfter) {
			return nil
		}
		started = func() { c.out.Printf("%s is running again, with pid %d.", n.name, n.pid.Load()) }
	}
}

func (c *cluster) announce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for _, n := range c.nodes {
		if err := n.awaitReady(ctx); err != nil {
			return fmt.Errorf("%s is not ready after %s (%w); see %s", n.name, startTimeout, err, n.logPath)
		}
	}
	close(c.ready)
	c.out.Print(c.welcome())
	return nil
}

func (c *cluster) isReady() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}
