package meta

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

func TestQueuesAndExchangesThroughEveryNode(t *testing.T) {
	c := newCluster(t).found("a", "b", "c")
	ctx, a, b := t.Context(), c.nodes[0], c.nodes[1]

	t.Run("rival declarations all get the one queue", func(t *testing.T) {
		var results [9]*proto.Assignment
		var errs [len(results)]error
		var declares sync.WaitGroup
		for i := range results {
			spec := proto.QueueSpec{Name: "jobs", Replicas: 1 + i/3, MaxDeliveries: uint64(1 + i)}
			config, consumers := spec.Configs()
			declares.Go(func() { results[i], errs[i] = c.nodes[i%3].CreateQueue(ctx, tenant, config, consumers, 1) })
		}
		declares.Wait()
		for i, result := range results {
			if check(t, errs[i]); result.ID != results[0].ID || result.QueueSpec() != results[0].QueueSpec() {
				t.Errorf("one name gave %+v and %+v", results[0], result)
			}
		}
		check(t, a.DeleteStreamByID(ctx, results[0]))
		a.create("jobs", 1)
		wantError(t, b.DeleteStreamByID(ctx, results[0]), proto.CodeStreamNotFound, "jobs")
	})

	t.Run("a binding routes everywhere once it returns", func(t *testing.T) {
		wantRoutes := func(want ...string) {
			t.Helper()
			for _, n := range c.nodes {
				if got := n.Routes(tenant, "LOGS", "Api.error"); !slices.Equal(got, want) {
					t.Fatalf("%s routes to %q, want %q", n.id, got, want)
				}
			}
		}
		wantRoutes()
		check(t, a.DeclareExchange(ctx, tenant, "logs", proto.Topic, false))
		check(t, b.Bind(ctx, tenant, "logs", proto.Binding{Queue: "all", Key: "#"}, proto.Binding{Queue: "errors", Key: "*.error"}))
		wantRoutes("all", "errors")
		check(t, a.Unbind(ctx, tenant, "logs", proto.Binding{Queue: "all", Key: "#"}))
		check(t, a.Unbind(ctx, tenant, "logs", proto.Binding{Queue: "all", Key: strings.Repeat("x", maxEntryBytes)}))
		wantRoutes("errors")
		check(t, b.DeleteExchange(ctx, tenant, "logs"))
		wantRoutes()
	})

	t.Run("a merge takes more than fits an entry", func(t *testing.T) {
		longest := strings.Repeat("n", proto.MaxNameBytes)
		e := &proto.Exchange{Name: longest, Kind: proto.Direct}
		for i := range bindingsPerEntry + 50 {
			e.Bindings = append(e.Bindings, proto.Binding{Queue: longest, Key: fmt.Sprintf("%0*d", proto.MaxRoutingKeyBytes, i)})
		}
		check(t, a.MergeExchange(ctx, tenant, e))
		if got := b.Exchange(tenant, longest).Bindings; !slices.Equal(got, e.Bindings) {
			t.Errorf("it has %d of %d bindings", len(got), len(e.Bindings))
		}
	})
}
