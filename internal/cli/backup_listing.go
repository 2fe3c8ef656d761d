package cli

import (
	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
)

// listingOf describes an archive as a restore of it would.
func listingOf(held *proto.Restored) admin.Restored {
	listing := admin.Restored{Streams: []admin.RestoredStream{}}
	for _, s := range held.Streams {
		listing.Streams = append(listing.Streams, admin.RestoredStream(s))
	}
	for _, e := range held.Exchanges {
		listing.Exchanges = append(listing.Exchanges, admin.RestoredExchange{Tenant: e.Tenant, Name: e.Name, Type: string(e.Kind), Bindings: e.Bindings})
	}
	for _, t := range held.Tenants {
		listing.Tenants = append(listing.Tenants, admin.RestoredTenant(t))
	}
	return listing
}

func renderArchive(summary string) func(*display.Page, admin.Restored) {
	return func(page *display.Page, r admin.Restored) {
		if len(r.Streams) > 0 {
			page.Row("TENANT", "STREAM", "REPLICAS", "MESSAGES", "CONSUMERS")
			for _, s := range r.Streams {
				page.Row(s.Tenant, s.Name, display.Count(s.Replicas), display.Count(s.Messages), display.Count(s.Consumers))
			}
			page.Gap()
		}
		totals := display.Plural(len(r.Streams), "stream") + ", " + display.Plural(messagesIn(r), "message")
		if len(r.Exchanges) > 0 {
			totals += ", " + display.Plural(len(r.Exchanges), "exchange")
		}
		if len(r.Tenants) > 0 {
			totals += ", " + display.Plural(len(r.Tenants), "tenant")
		}
		page.Line("%s: %s.", summary, totals)
	}
}

func messagesIn(r admin.Restored) (total uint64) {
	for _, s := range r.Streams {
		total += s.Messages
	}
	return total
}
