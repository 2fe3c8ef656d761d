package queue

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/wake"
)

const (
	// maxBacklogBytes is the backlog's limit. A small memory budget lowers it.
	maxBacklogBytes = 256 << 20
	// backlogPatience is how long a client may take nothing while the backlog is over it.
	backlogPatience = time.Second
)

// backlog bounds the pushes that a node keeps for all its clients together. The engine
// bounds each subscription's, so a client may be as slow as it likes until there are many.
type backlog struct {
	limit    int64
	bytes    atomic.Int64
	overflow chan struct{}
}

func (b *backlog) init(maxMemory int) {
	b.limit, b.overflow = int64(min(maxBacklogBytes, maxMemory/8)), make(chan struct{}, 1)
}

// arrears is one connection's part of the backlog.
type arrears struct {
	node  *backlog
	bytes atomic.Int64
	since atomic.Int64 // when the client last took something, or owed nothing
}

func (a *arrears) add(bytes int) {
	if a.bytes.Add(int64(bytes)) == int64(bytes) {
		a.progress()
	}
	if a.node.bytes.Add(int64(bytes)) > 2*a.node.limit {
		wake.Poke(a.node.overflow)
	}
}

// progress restarts the node's patience with the client.
func (a *arrears) progress() { a.since.Store(time.Now().UnixNano()) }

func (a *arrears) remove(bytes int) {
	a.progress()
	a.bytes.Add(-int64(bytes))
	a.node.bytes.Add(-int64(bytes))
}

// enforce cuts off clients while the backlog is over its limit, until ctx ends.
func (b *backlog) enforce(ctx context.Context, connections func() []*conn) {
	ticker := time.NewTicker(backlogPatience)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-b.overflow:
		}
		if b.bytes.Load() > b.limit {
			b.shed(connections())
		}
	}
}

// shed cuts off the clients that owe most, of the tenants that owe most: any, down to twice
// the limit, and then the stuck ones.
func (b *backlog) shed(connections []*conn) {
	type debtor struct {
		*conn
		tenant *share
		bytes  int64
	}
	var total int64
	var debtors []debtor
	byTenant := map[*share]int64{}
	for _, c := range connections {
		if d := (debtor{c, c.allowance.share.Load(), c.out.arrears.bytes.Load()}); d.bytes > 0 && !c.out.broken.Load() {
			total, debtors = total+d.bytes, append(debtors, d)
			byTenant[d.tenant] += d.bytes
		}
	}
	slices.SortFunc(debtors, func(x, y debtor) int {
		return cmp.Or(cmp.Compare(byTenant[y.tenant], byTenant[x.tenant]), cmp.Compare(y.bytes, x.bytes))
	})
	cutDownTo := func(limit int64, patience time.Duration) {
		for _, d := range debtors {
			stuck := patience == 0 || time.Since(time.Unix(0, d.out.arrears.since.Load())) >= patience
			if total > limit && stuck && !d.out.broken.Swap(true) {
				total -= d.bytes
				d.log(zerolog.WarnLevel).Int64("unsent_bytes", d.bytes).Msg("cut off a slow queue client, since the node holds too many unsent deliveries")
				_ = d.raw.Close() // wakes its reader and its writer
			}
		}
	}
	cutDownTo(2*b.limit, 0)
	cutDownTo(b.limit, backlogPatience)
}
