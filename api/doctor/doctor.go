// Package doctor finds what is wrong with a cluster, and says what mends it.
//
// Invariants:
//   - It is pure: it judges only the evidence that it is given.
//   - A sound cluster has no findings, however busy or idle it is.
//   - A cause is reported once: an offline node is one finding, not one per replica.
//
// It is not for import outside Flotilla, and may change in any release.
package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/topology"
	"github.com/flotillamq/flotilla/proto"
)

// The kinds of finding. Scripts match on them, so they are permanent.
const (
	kindNoQuorum       = "no_quorum"
	kindNoLeader       = "no_leader"
	kindNodeOffline    = "node_offline"
	kindNodeSilent     = "node_silent"
	kindDiskFailed     = "disk_failed"
	kindDiskFull       = "disk_full"
	kindMemoryShort    = "memory_short"
	kindOverQuota      = "over_quota"
	kindNodeSuperseded = "node_superseded"
	kindMixedVersions  = "mixed_versions"
	kindUpgradePending = "upgrade_pending"
	kindStrayReplicas  = "stray_replicas"
	kindReplicaDamaged = "replica_damaged"
	kindReplicaLost    = "replica_lost"
	kindReplicaStopped = "replica_stopped"
	kindReplicaMissing = "replica_missing"
	kindReplicaLagging = "replica_lagging"
	kindLeadersSkewed  = "leaders_skewed"
	kindDrainStuck     = "drain_stuck"
	kindMoveStuck      = "move_stuck"
	kindConsumerStuck  = "consumer_stuck"
	kindOutboxStuck    = "outbox_stuck"
	kindSourceStuck    = "source_stuck"
)

// maxPerKind keeps an outage of thousands of streams readable.
const maxPerKind = 50

// Evidence is a snapshot with reports, and what the streams' leaders have said.
type Evidence struct {
	*topology.Cluster
	Now time.Time
	// Self is the node that gathered it, and Version the cluster's semantics version.
	Self    proto.NodeID
	Version uint32
	// Strays are the replicas, by node, of streams that a recovery of the cluster forgot.
	Strays map[proto.NodeID][]proto.StreamID
	// Groups, States and Consumers lack the streams whose leaders did not answer.
	Groups    map[proto.StreamID]proto.GroupInfo
	States    map[proto.StreamID]*proto.StreamState
	Consumers map[proto.StreamID][]*proto.ConsumerInfo
}

type exam struct {
	Evidence
	findings []proto.Finding
	counts   map[string]int
	// tenant owns the stream that is being examined, unless the default one does.
	tenant string
}

// Examine returns the findings, critical ones first. It never returns nil.
func Examine(evidence Evidence) []proto.Finding {
	e := &exam{Evidence: evidence, counts: map[string]int{}}
	e.meta()
	for _, n := range e.Nodes {
		e.node(n)
	}
	for _, a := range e.Streams {
		if a.Tenant != proto.DefaultTenant {
			e.tenant = a.Tenant
		}
		e.stream(a)
		e.tenant = ""
	}
	e.leaders()
	e.versions()
	critical := topology.Where(e.findings, func(f proto.Finding) bool { return f.Critical })
	others := topology.Where(e.findings, func(f proto.Finding) bool { return !f.Critical })
	return append([]proto.Finding{}, slices.Concat(critical, others)...)
}

func (e *exam) warn(kind, remedy, format string, args ...any) {
	e.add(proto.Finding{Kind: kind, Problem: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (e *exam) alarm(kind, remedy, format string, args ...any) {
	e.add(proto.Finding{Kind: kind, Critical: true, Problem: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (e *exam) add(f proto.Finding) {
	e.counts[f.Kind]++
	switch count := e.counts[f.Kind]; {
	case count > maxPerKind+1:
		return
	case count == maxPerKind+1:
		f.Problem, f.Remedy = "there are more findings of this kind", "mend those above, then: flotilla doctor"
	case e.tenant != "":
		f.Problem = fmt.Sprintf("in tenant %q, %s", e.tenant, f.Problem)
	}
	e.findings = append(e.findings, f)
}

// counted is a number with the form of the words that agrees with it.
func counted[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// command names the tenant, lest a remedy hit the default one's stream of the same name.
func (e *exam) command(verb string, names ...string) string {
	if e.tenant != "" {
		names = append(names, "--tenant", e.tenant)
	}
	return command(verb, names...)
}

var plainWord = regexp.MustCompile(`^[\w.:@%+=-]+$`)

// command returns a line that can be pasted into a shell, whatever the names hold.
func command(verb string, names ...string) string {
	words := []string{"flotilla", verb}
	for _, name := range names {
		if !plainWord.MatchString(name) {
			name = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
		}
		words = append(words, name)
	}
	return strings.Join(words, " ")
}
