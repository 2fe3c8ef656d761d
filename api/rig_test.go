package api_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/api"
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/meta"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// rig is a cluster of one node.
type rig struct {
	*api.Tenant
	t       *testing.T
	ctx     context.Context
	service *api.Service
	meta    *meta.Group
	spool   string
	short   atomic.Uint32 // a proto.Shortage
	trouble atomic.Pointer[error]
}

// troubled are replicas that report a trouble once one is set.
type troubled struct {
	*replica.Host
	set *atomic.Pointer[error]
}

func (t troubled) Trouble() error {
	if err := t.set.Load(); err != nil {
		return *err
	}
	return nil
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, ctx: t.Context(), spool: filepath.Join(t.TempDir(), "spool")}
	links, err := mesh.New(mesh.Config{
		ID: "a", Name: "a", Listen: "127.0.0.1:0", FreeBytes: func() uint64 { return 1 << 40 },
		Shortage: func() proto.Shortage { return proto.Shortage(r.short.Load()) },
	})
	r.must(err)
	network := raftnet.New(links)
	host, err := replica.Open(replica.Config{
		FS: faultfs.New(1), WALDir: "/wal", StreamsDir: "/streams", Fresh: true, Mesh: links, Network: network,
		DiskHealthy: func() bool { return true },
		Announce:    func(lead *proto.Lead, event *proto.Event) { r.service.Announce(lead, event) },
	})
	r.must(err)
	group, err := meta.Open(meta.Config{Dir: t.TempDir(), FS: vfs.Disk{}, Name: "a", Expect: 1, Mesh: links, Network: network})
	r.must(err)
	r.service, r.meta = api.New(links, group, troubled{host, &r.trouble}, host.Logger), group
	r.Tenant = r.service.Tenant(proto.DefaultTenant)
	t.Cleanup(func() {
		r.must(links.Close())
		r.service.Close()
		r.must(group.Close())
		r.must(host.Close())
	})

	r.must(os.MkdirAll(r.spool, 0o700))
	r.must(os.WriteFile(filepath.Join(r.spool, "left by a crash"), nil, 0o600))
	r.service.SetSpoolDir(r.spool)
	r.must(links.Start())
	host.Start()
	group.Start(host)
	r.awaitReadiness("<nil>")
	return r
}

// awaitReadiness waits until what Ready returns prints as want.
func (r *rig) awaitReadiness(want string) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); fmt.Sprint(r.service.Ready()) != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("Ready says %v, want %s", r.service.Ready(), want)
		}
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
