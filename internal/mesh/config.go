package mesh

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
)

// Config describes this node, and how it finds the others.
type Config struct {
	ID        proto.NodeID
	Name      string
	Tags      []string
	Addresses proto.Addresses

	// Listen is the host:port for gossip and links. Port 0 picks a free one.
	// Without it the node opens no port, and is linked only to itself.
	Listen string
	// Advertise is the host that peers should dial. It defaults to Listen's.
	Advertise string
	// Join lists addresses and DNS names, and may include this node's own.
	// An entry without a port has the port of Listen.
	Join []string
	// Keys are the secrets that the nodes share. This node uses the first, and
	// accepts them all. Without one, nobody can join.
	Keys []string
	// EncryptLoopback is for a node whose loopback traffic goes on through a proxy.
	EncryptLoopback bool

	// These three, if set, are asked for every ping. They must not block.
	FreeBytes func() uint64
	Healthy   func() bool
	Shortage  func() proto.Shortage

	Logger zerolog.Logger

	// Now reads the wall clock. It defaults to the system's.
	Now func() time.Time
	// Dial opens every outgoing TCP connection. It defaults to the system's dialer.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Resolve looks up the names in Join. It defaults to the system's resolver.
	Resolve func(ctx context.Context, host string) ([]string, error)
}

// maxDetailBytes leaves most of a greeting to what later releases may add.
const maxDetailBytes = maxGreetingBytes / 4

func (c *Config) validate() error {
	if c.ID == "" || len(c.ID) > math.MaxUint8 {
		return fmt.Errorf("a node id must have 1 to %d bytes, not %d", math.MaxUint8, len(c.ID))
	}
	if size := len(proto.Encode(details{Name: c.Name, Tags: c.Tags, Addresses: c.Addresses})); size > maxDetailBytes {
		return fmt.Errorf("the node's name, tags and addresses take %d bytes; the limit is %d", size, maxDetailBytes)
	}
	return nil
}

func (c *Config) setDefaults() {
	c.Tags = slices.Clone(c.Tags)
	if len(c.Keys) == 0 {
		c.Keys = []string{rand.Text()}
	}
	if c.FreeBytes == nil {
		c.FreeBytes = func() uint64 { return 0 }
	}
	if c.Healthy == nil {
		c.Healthy = func() bool { return true }
	}
	if c.Shortage == nil {
		c.Shortage = func() proto.Shortage { return 0 }
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Dial == nil {
		c.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	if c.Resolve == nil {
		c.Resolve = net.DefaultResolver.LookupHost
	}
}
