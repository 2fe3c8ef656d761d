package api_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestReadinessGivesItsReason(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.short.Store(uint32(proto.ShortOfDisk | proto.ShortOfMemory | proto.OverMemoryQuota))
	r.awaitReadiness("this node is short of disk and memory")
	if got := r.service.Cluster().Nodes[0].Shortages; !slices.Equal(got, []string{"disk", "memory", "memory_quota"}) {
		t.Errorf("the node's shortages are %q", got)
	}
	r.short.Store(uint32(proto.OverFileQuota | proto.OverMemoryQuota))
	r.awaitReadiness("<nil>")
	r.trouble.Store(new(errors.New("a replica has stopped")))
	r.awaitReadiness("a replica has stopped")
	r.service.SetAccess(proto.Access{Required: true})
	r.awaitReadiness("a stream's replica on this node is not working; the cluster's findings say which")
}
