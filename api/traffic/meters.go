package traffic

import (
	"maps"
	"sync"

	"github.com/flotillamq/flotilla/proto"
)

// Meters are all of a node's. The zero value has none.
type Meters struct {
	mu sync.Mutex
	// byAccount lets no tenant inherit the counts of a deleted one whose name it has.
	byAccount map[string]map[proto.Door]*Meter
	retired   map[proto.Door]Reading
}

// Of returns a tenant's meter at a door.
func (all *Meters) Of(accountID string, door proto.Door) *Meter {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byAccount == nil {
		all.byAccount, all.retired = map[string]map[proto.Door]*Meter{}, map[proto.Door]Reading{}
	}
	if all.byAccount[accountID] == nil {
		all.byAccount[accountID] = map[proto.Door]*Meter{}
	}
	doors := all.byAccount[accountID]
	if doors[door] == nil {
		doors[door] = new(Meter)
	}
	return doors[door]
}

// Retire drops the meters of a deleted tenant. What they have counted stays in the node's totals.
func (all *Meters) Retire(accountID string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for door, m := range all.byAccount[accountID] {
		total := all.retired[door]
		total.add(m)
		total.Connections = 0 // they are being closed
		all.retired[door] = total
	}
	delete(all.byAccount, accountID)
}

// Activity sums a tenant's meters.
func (all *Meters) Activity(accountID string) proto.Activity {
	all.mu.Lock()
	defer all.mu.Unlock()
	var total Reading
	for _, m := range all.byAccount[accountID] {
		total.add(m)
	}
	return total.Activity
}

// ByDoor sums the meters of all tenants.
func (all *Meters) ByDoor() map[proto.Door]Reading {
	all.mu.Lock()
	defer all.mu.Unlock()
	totals := maps.Clone(all.retired)
	for _, doors := range all.byAccount {
		for door, m := range doors {
			total := totals[door]
			total.add(m)
			totals[door] = total
		}
	}
	return totals
}
