// Package panel holds the switches by which a test steers one node's faults.
//
// The switches are a file that both processes map into memory. So a change takes
// effect at once, reaches a node that is frozen, and outlasts the node's restarts.
//
// It is not for import outside Flotilla, and may change in any release.
package panel

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	size = int(unsafe.Sizeof(Panel{}))
	// pollInterval is how soon a closed Gate is seen to open.
	pollInterval = 2 * time.Millisecond
)

// Panel is one node's switches. The zero value is a sound machine.
type Panel struct {
	// Disk holds up every operation that changes the disk. Its delay is for syncs.
	Disk Gate
	// FailNextSync is cleared by the sync of a file that it fails.
	FailNextSync atomic.Bool
	// SkipSync makes syncs succeed without making anything durable.
	SkipSync atomic.Bool
	// Capacity is the size of the disk in bytes, or zero for that of the real one.
	Capacity atomic.Int64
	// ClockOffset is in nanoseconds.
	ClockOffset atomic.Int64

	links [math.MaxUint16 + 1]Link // by the peer's port
}

// Link steers the connections that the node opens to one peer.
type Link struct{ Out, In Gate }

// Gate lets work through, perhaps late, unless it is closed.
type Gate struct {
	Closed atomic.Bool
	Delay  atomic.Int64 // nanoseconds
}

// Dir is where all that is kept about a node's faults belongs.
func Dir(dataDir string) string { return filepath.Clean(dataDir) + ".faults" }

// Open maps the panel of the node that has dataDir, and makes it if need be.
func Open(dataDir string) (*Panel, error) {
	if err := os.MkdirAll(Dir(dataDir), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(Dir(dataDir), "panel"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", file.Name(), err)
	}
	return (*Panel)(unsafe.Pointer(&memory[0])), nil
}

// Close unmaps a panel that came from Open. It must not be used again.
func (p *Panel) Close() error { return syscall.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(p)), size)) }

// Link returns the switches for the peer at an address, which must be on loopback.
func (p *Panel) Link(address string) (*Link, error) {
	peer, err := netip.ParseAddrPort(address)
	if err != nil || !peer.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not an address on loopback", address)
	}
	return &p.links[peer.Port()], nil
}

// Now is the time by the node's clock.
func (p *Panel) Now() time.Time { return time.Now().Add(time.Duration(p.ClockOffset.Load())) }

// AwaitOpen waits until the gate is open, or ctx ends.
func (g *Gate) AwaitOpen(ctx context.Context) error {
	for g.Closed.Load() && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
	return ctx.Err()
}

// Pass holds up work that came at a given time, for the delay and while the gate is closed.
func (g *Gate) Pass(came time.Time) {
	time.Sleep(time.Duration(g.Delay.Load()) - time.Since(came))
	_ = g.AwaitOpen(context.Background()) // which never ends
}

// Reset opens the gate, and ends its delay.
func (g *Gate) Reset() {
	g.Closed.Store(false)
	g.Delay.Store(0)
}
