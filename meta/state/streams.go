package state

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto"
)

func (op *CreateStream) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Stream(op.Tenant, op.Config.Name)
	if old != nil && (op.Declare != nil || old.Config.Equal(&op.Config)) {
		return old, nil
	}
	if err := op.Config.Validate(); err != nil {
		return nil, err
	}
	if old != nil {
		return nil, proto.Errorf(proto.CodeStreamExists, "stream %q exists with another configuration", op.Config.Name)
	}
	consumers, err := op.Declare.consumers(&op.Config, at)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.checkStream(op.Tenant, &op.Config, consumers), op.checkMaxQueues(s), op.checkCooldown(s, at), op.checkPlacement(s)); err != nil {
		return nil, err
	}
	a := &proto.Assignment{
		ID:        proto.StreamID(at.index),
		Tenant:    op.Tenant,
		Config:    op.Config,
		Created:   at.time,
		Revision:  at.index,
		Version:   s.version,
		Founders:  op.Members,
		Members:   op.Members,
		Consumers: consumers,
	}
	if err := s.claim(op.Tenant, totalUsage(a)); err != nil {
		return nil, err
	}
	s.insert(a)
	s.revision = at.index
	return a, nil
}

func (op *CreateStream) checkPlacement(s *State) error {
	if op.Unplaced != "" {
		return &proto.Error{Code: proto.CodeNoPlacement, Message: op.Unplaced}
	}
	nodes := map[proto.NodeID]bool{}
	for _, member := range op.Members {
		if _, isPeer := s.peers[member.Node()]; !isPeer {
			return proto.Errorf(proto.CodeNoPlacement, "node %s is not in the cluster", member.Node())
		}
		nodes[member.Node()] = true
	}
	wanted := op.Config.Replicas
	if op.Tenant == proto.InternalTenant {
		wanted = min(wanted, max(len(nodes), 1))
	}
	if len(op.Members) != wanted || len(nodes) != wanted {
		return proto.Errorf(proto.CodeNoPlacement, "stream %q needs %d members on different nodes", op.Config.Name, op.Config.Replicas)
	}
	return nil
}

func (op *UpdateStream) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Stream(op.Tenant, op.Config.Name)
	if old == nil {
		return nil, proto.StreamNotFound(op.Config.Name)
	}
	if err := checkRestore(old, op.Restore); err != nil {
		return nil, err
	}
	config := op.Resolve(old)
	if old.Config.Equal(&config) {
		return old, nil
	}
	if err := config.ValidateUpdate(&old.Config); err != nil {
		return nil, err
	}
	if err := s.checkStream(op.Tenant, &config, old.Consumers); err != nil {
		return nil, err
	}
	members, err := op.target(s, old)
	if err != nil {
		return nil, err
	}
	if err := s.claim(op.Tenant, streamUsage(op.Tenant, &config).minus(streamUsage(op.Tenant, &old.Config))); err != nil {
		return nil, err
	}
	return s.revise(old, at, func(a *proto.Assignment) {
		a.Config, a.Imported = config, cmp.Or(op.Imported, a.Imported)
		retarget(a, members, at)
	}), nil
}

// Resolve returns the configuration that the update gives old.
func (op *UpdateStream) Resolve(old *proto.Assignment) proto.StreamConfig {
	config := op.Config
	config.Queue = cmp.Or(config.Queue, old.Config.Queue)
	return config
}

// target returns the members that the stream has after the update.
func (op *UpdateStream) target(s *State, old *proto.Assignment) ([]proto.MemberID, error) {
	switch {
	case op.Config.SamePlacement(&old.Config):
		return old.Members, nil
	case op.Refusal != nil:
		return nil, op.Refusal
	case len(op.Members) == 0: // the leader saw no change of placement, so another came between
		return nil, layoutChanged(old)
	}
	return s.resolve(old, op.Layout, op.Members, op.Config.Replicas)
}

func (op *DeleteStream) apply(s *State, at stamp) (*proto.Assignment, error) {
	old := s.Stream(op.Tenant, op.Name)
	if old == nil || op.ID != 0 && op.ID != old.ID {
		return nil, proto.StreamNotFound(op.Name)
	}
	if err := checkRestore(old, op.Restore); err != nil && op.Restore != "" {
		return nil, err
	}
	s.remove(old)
	s.bury(old, at)
	delete(s.doubts, old.ID)
	s.release(old.Tenant, totalUsage(old))
	s.revision = at.index
	return nil, nil
}

func checkRestore(a *proto.Assignment, restore string) error {
	switch {
	case a.Config.Metadata[proto.RestoreMarker] == restore:
		return nil
	case restore == "":
		return a.Config.Unfinished()
	}
	return proto.Errorf(proto.CodeConflict, "stream %q was opened or replaced by another restore", a.Config.Name)
}

// revise replaces old with a changed copy. The copy is shallow: change must
// replace what it points to, never modify it.
func (s *State) revise(old *proto.Assignment, at stamp, change func(*proto.Assignment)) *proto.Assignment {
	a := *old
	a.Revision = at.index
	change(&a)
	s.remove(old)
	s.insert(&a)
	s.revision = at.index
	return &a
}

// reviseAll revises every stream.
func (s *State) reviseAll(at stamp, change func(*proto.Assignment)) {
	for _, old := range slices.Collect(s.All()) {
		s.revise(old, at, change)
	}
	s.revision = at.index
}

// checkStream checks a valid configuration against its consumers and the tenant's other streams.
func (s *State) checkStream(tenant string, c *proto.StreamConfig, consumers map[string]*proto.ConsumerAssignment) error {
	if err := checkOwnConsumer(c, consumers); err != nil {
		return err
	}
	if !validText(c.Metadata, tenant, c.Description, c.SpreadBy, c.Cluster) || !validText(nil, slices.Concat(c.Tags, c.ExcludedTags)...) || !validLease(c.Leased()) {
		return proto.Errorf(proto.CodeStreamConfig, "a stream's tenant, description, metadata and tags must be UTF-8")
	}
	t := s.tenants[tenant]
	if t == nil {
		return nil
	}
	for _, pattern := range c.Subjects {
		// Sorted, so that every member names the same rival.
		for _, id := range slices.Sorted(t.subjects.Overlapping(pattern)) {
			if rival := s.streams[id].Config.Name; rival != c.Name {
				return proto.Errorf(proto.CodeSubjectOverlap, "subject %q overlaps with stream %q", pattern, rival)
			}
		}
	}
	return c.CheckCycles(func(name string) *proto.StreamConfig {
		if a := s.Stream(tenant, name); a != nil {
			return &a.Config
		}
		return nil
	})
}

// validText reports whether a snapshot would keep the strings as they are. JSON
// rewrites bytes that are not UTF-8, and a restored member would then differ.
func validText(metadata map[string]string, texts ...string) bool {
	all := slices.Concat(texts, slices.Collect(maps.Keys(metadata)), slices.Collect(maps.Values(metadata)))
	return !slices.ContainsFunc(all, func(text string) bool { return !utf8.ValidString(text) })
}
