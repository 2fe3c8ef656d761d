package cluster

import (
	"github.com/flotillamq/flotilla/tests/harness"
)

// fault takes a node away, and brings it back.
type fault struct {
	name          string
	inflict, undo func(*harness.Node)
}

var (
	kill     = fault{"kill", (*harness.Node).Kill, (*harness.Node).Start}
	freeze   = fault{"freeze", (*harness.Node).Freeze, (*harness.Node).Thaw}
	shutdown = fault{"shutdown", (*harness.Node).Stop, (*harness.Node).Start}
)
