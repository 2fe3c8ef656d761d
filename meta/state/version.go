package state

import (
	"fmt"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// StoredVersion returns a semantics version as it is stored and sent, where zero means 1.
func StoredVersion(version uint32) uint32 {
	if version <= 1 {
		return 0
	}
	return version
}

// Version returns the semantics version that the cluster has agreed on.
func (s *State) Version() uint32 { return max(s.version, 1) }

// Supports returns the newest semantics version that the peer's build knows.
func (p Peer) Supports() uint32 { return max(p.Version, 1) }

// CheckVersion returns a proto.ErrNewerFormat if this build cannot work in a
// cluster of that version.
func CheckVersion(version uint32) error {
	if version <= proto.SemanticsVersion {
		return nil
	}
	return fmt.Errorf("the cluster's map was %w: the cluster is upgraded to version %d, but this build supports up to %d",
		proto.ErrNewerFormat, version, proto.SemanticsVersion)
}

// CheckEntry returns a proto.ErrNewerFormat if e would take the cluster beyond this
// build. An upgrade that is refused is no obstacle: older builds apply those too.
func (s *State) CheckEntry(e *Entry) error {
	if e.Upgrade == nil || s.checkUpgrade(e.Upgrade.To) != nil {
		return nil
	}
	if _, settled := s.screen(e); settled {
		return nil
	}
	return CheckVersion(e.Upgrade.To)
}

func (s *State) checkUpgrade(to uint32) error {
	var behind []string
	for _, p := range s.Peers() {
		if p.Supports() < to {
			behind = append(behind, p.Name)
		}
	}
	if len(behind) > 0 {
		return proto.Errorf(proto.CodeUnsafe, "the cluster cannot move to version %d while these nodes run older builds: %s", to, strings.Join(behind, ", "))
	}
	return nil
}

func (op *Upgrade) apply(s *State, at stamp) (*proto.Assignment, error) {
	if op.To <= s.Version() {
		return nil, nil
	}
	if err := s.checkUpgrade(op.To); err != nil {
		return nil, err
	}
	s.version = op.To
	s.reviseAll(at, func(a *proto.Assignment) { a.Version = op.To })
	return nil, nil
}
