package api

import "github.com/flotillamq/flotilla/proto"

// WatchLeads adds a watcher. It must be called before the node's replicas start.
func (s *Service) WatchLeads(watcher proto.LeadWatcher) { s.watchers = append(s.watchers, watcher) }

// Announce is the proto.LeadWatcher that tells all the others.
func (s *Service) Announce(lead *proto.Lead, event *proto.Event) {
	for _, watcher := range s.watchers {
		watcher(lead, event)
	}
}
