package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
)

// stepAsidePause keeps a message that is damaged everywhere from costing an
// election each time it is read.
const stepAsidePause = 30 * time.Second

// leadership is a replica as its leader.Leader sees it.
type leadership struct {
	*replica
	raft *raft.Raft
	lead *proto.Lead // for the leader's goroutine, which names it
}

// Propose drops the future: it fails only when the term ends, which is seen anyway.
func (l leadership) Propose(entry []byte) { l.raft.Apply(entry, 0) }

func (l leadership) View(read func(*state.Machine)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.quarantined() {
		return errors.New("the replica is quarantined")
	}
	read(l.machine)
	err := l.machine.Err()
	if err != nil {
		l.quarantine(err)
	}
	return err
}

func (l leadership) Assignment() *proto.Assignment { return l.assignment.Load() }

// Sender changes with the epoch: a recovery may take letters' numbers back, and
// those that use them again must not be taken for repeats.
func (l leadership) Sender() string {
	return fmt.Sprintf("%d.%d", l.address.Group.Stream, l.address.Group.Epoch)
}

func (l leadership) Announce(event *proto.Event) {
	if event.Kind == proto.LeadBegan {
		l.lead.Tenant, l.lead.Name = l.assignment.Load().Tenant, event.Config.Name
	}
	l.host.Announce(l.lead, event)
}

func (l leadership) Describe(index uint64) proto.GroupInfo {
	group := proto.GroupInfo{Stream: l.address.Group.Stream, Leader: l.host.nodeName(l.address.Member.Node())}
	a := l.assignment.Load()
	if a == nil {
		a = &proto.Assignment{Members: l.Voters()}
	}
	for _, m := range a.Holders() {
		info := proto.ReplicaInfo{Node: m.Node(), Name: l.host.nodeName(m.Node()), Leader: m == l.address.Member, Online: true, Current: true}
		info.Joining, info.Leaving = slices.Contains(a.Joining, m), slices.Contains(a.Leaving, m)
		if !info.Leader {
			f := l.progress.of(m)
			info.Online, info.Lag = l.host.Mesh.Up(m.Node()), index-min(f.match, index)
			if !f.heard.IsZero() {
				info.Silent = time.Since(f.heard)
			}
			// A busy stream's slower follower is seldom exactly level.
			keepingUp := f.match > 0 && info.Lag <= levelSlack && info.Silent < time.Second
			info.Current = info.Online && !f.unfit && (info.Lag == 0 || keepingUp)
		}
		group.Replicas = append(group.Replicas, info)
	}
	return group
}

func (l leadership) ReportDamage(damage *state.Damage) (steppingAside bool) {
	l.noteDamage(damage)
	now := time.Now().UnixNano()
	if time.Duration(now-l.steppedAside.Load()) < stepAsidePause {
		return false
	}
	l.steppedAside.Store(now)
	steppingAside = len(l.Voters()) > 1
	l.named(l.logger.Error()).Err(damage).Bool("stepping_aside", steppingAside).Msg("a stored message is damaged, and was not served")
	if steppingAside {
		l.reopen(l.instance.Load())
	}
	return steppingAside
}

func (l leadership) DropDurable(name string, id uint64) {
	if _, already := l.dropping.LoadOrStore(id, nil); already {
		return
	}
	l.tasks.start(func() {
		defer l.dropping.Delete(id)
		err := l.host.DropDurable(l.ctx, l.address.Group.Stream, name, id)
		if err != nil && l.ctx.Err() == nil && proto.CodeOf(err) != proto.CodeConsumerNotFound {
			l.named(l.logger.Warn()).Err(err).Str("consumer", name).Msg("could not remove an idle consumer")
		}
	})
}

// nodeName falls back on the id of a node that this one has never met.
func (h *Host) nodeName(id proto.NodeID) string {
	if peer, ok := h.Mesh.Peer(id); ok {
		return peer.Name
	}
	return string(id)
}
