package rules

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// maxOpenRequests bounds the reply subjects that are remembered for one client.
const maxOpenRequests = 4096

// Permit applies one client's subject permissions. A nil one permits everything.
type Permit struct {
	proto.Permissions

	mu   sync.Mutex
	owed map[string]owed // by reply subject
}

type owed struct {
	left  int
	until time.Time
}

// NewPermit returns nil for nil.
func NewPermit(p *proto.Permissions) *Permit {
	if p == nil {
		return nil
	}
	return &Permit{Permissions: *p, owed: map[string]owed{}}
}

// Publishes uses up one response, if only that permits the subject.
func (p *Permit) Publishes(subj string) bool {
	if p == nil {
		return true
	}
	matches := func(pattern string) bool { return subject.Match(pattern, subj) }
	allowed := len(p.Publish.Allow) == 0 && p.Responses == nil || slices.ContainsFunc(p.Publish.Allow, matches)
	return allowed && !slices.ContainsFunc(p.Publish.Deny, matches) || p.responds(subj)
}

// Subscribes needs all of the pattern allowed, and not all of it denied. Receives filters the rest.
func (p *Permit) Subscribes(pattern, queue string) bool {
	if p == nil {
		return true
	}
	covering := func(rule string) bool { return applies(rule, pattern, queue) }
	allowing := covering
	namesGroups := func(rule string) bool {
		subjects, _, grouped := strings.Cut(rule, " ")
		return grouped && covers(subjects, pattern)
	}
	if queue != "" && slices.ContainsFunc(p.Subscribe.Allow, namesGroups) { // as in nats-server, no other group may join
		allowing = func(rule string) bool { return namesGroups(rule) && covering(rule) }
	}
	return (len(p.Subscribe.Allow) == 0 || slices.ContainsFunc(p.Subscribe.Allow, allowing)) && !slices.ContainsFunc(p.Subscribe.Deny, covering)
}

// Receives reports whether a message may reach a subscription that was permitted.
func (p *Permit) Receives(m *proto.CoreMessage, queue string) bool {
	if p == nil {
		return true
	}
	if slices.ContainsFunc(p.Subscribe.Deny, func(rule string) bool { return applies(rule, m.Subject, queue) }) {
		return false
	}
	if p.Responses != nil && m.Reply != "" {
		p.owe(m.Reply)
	}
	return true
}

func applies(rule, pattern, queue string) bool {
	subjects, queues, grouped := strings.Cut(rule, " ")
	return covers(subjects, pattern) && (!grouped || queue != "" && subject.Match(queues, queue))
}

// covers reports whether wide matches every subject that narrow does.
func covers(wide, narrow string) bool {
	for {
		w, wideRest, wideGoesOn := strings.Cut(wide, ".")
		n, narrowRest, narrowGoesOn := strings.Cut(narrow, ".")
		switch {
		case w == ">":
			return true
		case n == ">" || w != "*" && w != n || wideGoesOn != narrowGoesOn:
			return false
		case !wideGoesOn:
			return true
		}
		wide, narrow = wideRest, narrowRest
	}
}

func (p *Permit) owe(reply string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if len(p.owed) >= maxOpenRequests {
		maps.DeleteFunc(p.owed, func(_ string, o owed) bool { return p.lapsed(o, now) })
		for other := range p.owed { // frees a quarter, so that such a sweep is rare
			if len(p.owed) <= maxOpenRequests*3/4 {
				break
			}
			delete(p.owed, other)
		}
	}
	p.owed[strings.Clone(reply)] = owed{p.Responses.Max, now.Add(time.Duration(p.Responses.Within))}
}

func (p *Permit) lapsed(o owed, now time.Time) bool {
	return o.left == 0 || p.Responses.Within >= 0 && now.After(o.until)
}

func (p *Permit) responds(reply string) bool {
	if p.Responses == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	o, found := p.owed[reply]
	if !found || p.lapsed(o, time.Now()) {
		return false
	}
	if o.left--; o.left == 0 {
		delete(p.owed, reply)
	} else {
		p.owed[strings.Clone(reply)] = o
	}
	return true
}
