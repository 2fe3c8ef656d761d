package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxAuditWait is how long a change's reply waits for its record.
	maxAuditWait = time.Second
	// tallyInterval is how long acts that are alike are gathered into one record.
	tallyInterval = time.Second
	maxAuditRetry = 4 * time.Second

	// Bounds on what one node holds, and on how much of it one tenant can cause.
	maxUnwritten     = 8192
	maxTenantTallies = 64
	maxTargetRunes   = 300
)

// auditStream keeps each tenant's changes, and its tallies, under a subject of their own. So no
// flood pushes out another tenant's records, and no flood of refusals any record of a change.
var auditStream = proto.StreamConfig{
	Name: "AUDIT", Subjects: []string{"audit.>"}, Retention: proto.RetainLimits, MaxAge: 400 * 24 * time.Hour, MaxPerSubject: 100_000,
	DuplicateWindow: time.Hour, DenyDelete: true, DenyPurge: true,
}

// auditSubject takes wildcards too.
func auditSubject(tenant, accountID, class string) string {
	return fmt.Sprintf("audit.%s.%s.%s", cmp.Or(strings.ReplaceAll(tenant, ".", "/"), "-"), cmp.Or(accountID, "-"), class)
}

// auditLog is the records that one node has yet to store. One that cannot be stored goes to the
// node's log instead: the cluster does not stop for its audit log.
type auditLog struct {
	service *Service
	wake    chan struct{}

	mu        sync.Mutex
	unwritten []*auditEntry
	tallies   map[string]map[proto.AuditRecord]*auditEntry // by subject, and by the record without its time
	// stalled keeps replies from waiting for a stream that has just been found unavailable.
	stalled bool
}

type auditEntry struct {
	proto.AuditRecord
	id, subject string
	done        chan struct{}
}

func (s *Service) startAudit() {
	s.audit = auditLog{service: s, wake: make(chan struct{}, 1), tallies: map[string]map[proto.AuditRecord]*auditEntry{}}
	s.chores.Go(s.audit.run)
}

func outcomeOf(err error) string { return cmp.Or(string(proto.CodeOf(err)), "ok") }

// auditOwn records what the cluster has done by itself.
func (s *Service) auditOwn(tenant string, action proto.Action, target string, err error) {
	r, accountID := proto.AuditRecord{Tenant: tenant, Action: action, Target: target, Outcome: outcomeOf(err)}, ""
	if t := s.record(tenant); t != nil {
		accountID = t.AccountID
	}
	if err == nil || proto.CodeOf(err) == proto.CodeOutcomeUnknown {
		s.audit.add(s.audit.entry(r, auditSubject(tenant, accountID, "change")))
	}
}

func (l *auditLog) entry(r proto.AuditRecord, subject string) *auditEntry {
	self, _ := l.service.mesh.Peer(l.service.mesh.Self())
	r.Time, r.Node, r.Target = time.Now().UTC(), self.Name, fmt.Sprintf("%.*s", maxTargetRunes, r.Target)
	return &auditEntry{r, proto.RandomID(), subject, make(chan struct{})}
}

// write is for a change. It returns once the record is stored, unless that takes long.
func (l *auditLog) write(r proto.AuditRecord, accountID string) {
	if accountID == "" {
		r.Tenant = ""
	}
	ctx, cancel := context.WithTimeout(l.service.serving, maxAuditWait)
	defer cancel()
	e := l.entry(r, auditSubject(r.Tenant, accountID, "change"))
	if stalled := l.add(e); !stalled && !e.await(ctx) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.stalled = slices.Contains(l.unwritten, e)
	}
}

func (e *auditEntry) await(ctx context.Context) bool {
	select {
	case <-e.done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *auditLog) add(e *auditEntry) (stalled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue(e)
	return l.stalled
}

// queue needs l.mu.
func (l *auditLog) queue(e *auditEntry) {
	if len(l.unwritten) >= maxUnwritten || l.service.serving.Err() != nil {
		l.spill(e)
		return
	}
	l.unwritten = append(l.unwritten, e)
	wake.Poke(l.wake)
}

func (l *auditLog) spill(e *auditEntry) {
	l.service.log.Warn().Interface("record", e.AuditRecord).Msg("an audit record may not have been stored")
	close(e.done)
}

// tally is for what a client can do without end: a refusal, or an operation on data. It never blocks.
func (l *auditLog) tally(r proto.AuditRecord, accountID string) {
	if accountID == "" {
		r.Tenant = "" // any name may have been tried
	}
	if host, _, err := net.SplitHostPort(r.Remote); err == nil {
		r.Remote = host
	}
	subject := auditSubject(r.Tenant, accountID, "tally")
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tallies) == 0 {
		time.AfterFunc(tallyInterval, l.closeTallies)
	}
	alike := l.tallies[subject]
	if alike == nil {
		alike = map[proto.AuditRecord]*auditEntry{}
		l.tallies[subject] = alike
	}
	if alike[r] == nil && len(alike) >= maxTenantTallies || len(r.Target) > 4*maxTargetRunes {
		r.Target, r.Remote = "", ""
	}
	if alike[r] == nil && len(alike) >= 2*maxTenantTallies {
		r.Actor = "" // what is left takes few values
	}
	if e := alike[r]; e != nil {
		e.Count = max(e.Count, 1) + 1
	} else {
		r.Target = strings.Clone(r.Target) // it may lie in a buffer of the door's
		alike[r] = l.entry(r, subject)
	}
}

func (l *auditLog) closeTallies() {
	l.mu.Lock()
	defer l.mu.Unlock()
	var closed []*auditEntry
	for _, alike := range l.tallies {
		closed = slices.AppendSeq(closed, maps.Values(alike))
	}
	clear(l.tallies)
	slices.SortFunc(closed, func(a, b *auditEntry) int { return a.Time.Compare(b.Time) })
	for _, e := range closed {
		if len(l.unwritten) < maxUnwritten/2 { // the rest is for changes
			l.queue(e)
		} else {
			l.spill(e)
		}
	}
}

// FlushAudit returns once what this node has recorded is stored, or that is found to be
// impossible for now, or ctx ends.
func (s *Service) FlushAudit(ctx context.Context) {
	l := &s.audit
	l.closeTallies()
	l.mu.Lock()
	waiting, stalled := slices.Clone(l.unwritten), l.stalled
	l.mu.Unlock()
	for _, e := range waiting {
		if stalled || !e.await(ctx) {
			return
		}
	}
}

func (l *auditLog) run() {
	ctx := l.service.serving
	for pause := firstRetry; ctx.Err() == nil; {
		if l.store(ctx) {
			pause = firstRetry
			select {
			case <-l.wake:
			case <-ctx.Done():
			}
		} else if wake.Sleep(ctx, pause) {
			pause = min(2*pause, maxAuditRetry)
		}
	}
	l.closeTallies()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.unwritten {
		l.spill(e)
	}
	l.unwritten = nil
}

// store reports whether all that was waiting is stored. The ids keep a second attempt from doubling any.
func (l *auditLog) store(ctx context.Context) bool {
	l.mu.Lock()
	batch := slices.Clone(l.unwritten)
	l.mu.Unlock()
	if len(batch) == 0 {
		return true
	}
	stored := l.publish(ctx, batch)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwritten = slices.DeleteFunc(l.unwritten, func(e *auditEntry) bool { return stored[e] })
	for e := range stored {
		close(e.done)
	}
	l.stalled = len(stored) < len(batch)
	return !l.stalled
}

func (l *auditLog) publish(ctx context.Context, batch []*auditEntry) map[*auditEntry]bool {
	messages := make([]proto.Message, len(batch))
	for i, e := range batch {
		body, _ := json.Marshal(&e.AuditRecord) // it holds nothing that JSON cannot
		messages[i] = proto.Message{Subject: e.subject, Body: body, ID: e.id}
	}
	stored := map[*auditEntry]bool{}
	for _, i := range l.service.storeInternally(ctx, auditStream, messages) {
		stored[batch[i]] = true
	}
	return stored
}
