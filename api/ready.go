package api

import (
	"errors"
	"strings"

	"github.com/flotillamq/flotilla/meta"
	"github.com/flotillamq/flotilla/proto"
)

// Retire is for a node that is about to stop: Ready fails from then on, and the
// autopilot rests. Requests are still served.
func (s *Service) Retire() { s.retired.Store(true) }

// Ready says why clients should use another node, or returns nil. A quota is no
// reason: a stream's nodes reach theirs together, and it takes clients to empty it.
func (s *Service) Ready() error {
	short, noQuorum := s.mesh.Shortage(s.mesh.Self())&(proto.ShortOfDisk|proto.ShortOfMemory), s.meta.CheckQuorum()
	switch {
	case s.retired.Load():
		return unavailable("this node is shutting down")
	case errors.Is(s.meta.Err(), meta.ErrRemoved):
		return unavailable("this node was removed from the cluster")
	case s.meta.Err() != nil:
		return unavailable("this node's member of the meta group has stopped; its log says why")
	case !s.mesh.Healthy(s.mesh.Self()):
		return unavailable("this node's disk has failed or stalled")
	case short != 0:
		return unavailable("this node is short of %s", strings.Join(short.Names(), " and "))
	case noQuorum != nil:
		return noQuorum
	case !s.meta.Synced():
		return unavailable("this node has not caught up with the cluster yet")
	}
	switch err := s.replicas.Trouble(); {
	case err == nil:
		return nil
	case s.Open():
		return unavailable("%v", err)
	}
	// Probes need no credentials, and the trouble names a tenant's stream.
	return unavailable("a stream's replica on this node is not working; the cluster's findings say which")
}
