package api

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/subject"
)

// checkDeadLetter refuses a consumer whose dead letters would have nowhere to go, or
// would come back to it. Only a refusal waits for the meta leader.
func (t *Tenant) checkDeadLetter(ctx context.Context, stream string, put *proto.PutConsumer) error {
	c := &put.Config
	malformed := !subject.Valid(c.DeadLetter) || !subject.Literal(c.DeadLetter) ||
		slices.ContainsFunc(c.Filters, func(f string) bool { return !subject.ValidPattern(f) })
	if c.DeadLetter == "" || put.Mode == proto.PauseOnly || malformed { // which validation refuses
		return nil
	}
	a, err := t.find(ctx, stream)
	if err != nil || mapOf(t.service.meta.Streams(t.name)).checkDeadLetter(&a.Config, c) == nil {
		return err
	}
	streams, err := t.Streams(ctx)
	if err != nil {
		return err
	}
	return mapOf(streams).checkDeadLetter(&a.Config, c)
}

// streamMap is a tenant's streams at one moment.
type streamMap struct {
	byName    map[string]*proto.StreamConfig
	bySubject subject.Tree[*proto.StreamConfig]
}

func mapOf(streams []*proto.Assignment) *streamMap {
	m := &streamMap{byName: make(map[string]*proto.StreamConfig, len(streams))}
	for _, a := range streams {
		m.byName[a.Config.Name] = &a.Config
		for _, pattern := range a.Config.Subjects {
			m.bySubject.Add(pattern, &a.Config)
		}
	}
	return m
}

// checkDeadLetter is content if each of the consumer's patterns is captured in part,
// since publishers may well use only some of the subjects that a pattern allows.
func (m *streamMap) checkDeadLetter(own *proto.StreamConfig, c *proto.ConsumerConfig) error {
	if queue, ok := proto.QueueAt(c.DeadLetter); ok && proto.QueueStream(queue) != own.Name {
		return nil // a queue is created when it is needed
	}
	for _, letters := range deadSubjects(own, c) {
		targets := m.targets(letters)
		if len(targets) == 0 {
			return proto.Errorf(proto.CodeConsumerConfig, "no stream captures %q, where the consumer's dead letters would go: create one first", letters)
		}
		for _, wanted := range meet([]string{letters}, c.Filters.Patterns()) {
			if m.gets(own, wanted, map[string]bool{}) {
				return proto.Errorf(proto.CodeConsumerConfig,
					"the consumer would get its own dead letters, under %q: give it a filter that leaves them out, or a prefix of another stream", wanted)
			}
		}
	}
	return nil
}

// targets names, in order, the streams that capture any subject of the patterns.
func (m *streamMap) targets(patterns ...string) []string {
	names := map[string]bool{}
	for _, pattern := range patterns {
		for target := range m.bySubject.Overlapping(pattern) {
			names[target.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// gets reports whether a stream stores subjects of the pattern as they are, be it from
// a source. A loop through a transform is taken to be meant, as one that retries is.
func (m *streamMap) gets(stream *proto.StreamConfig, pattern string, seen map[string]bool) bool {
	if stream == nil || seen[stream.Name+" "+pattern] {
		return false
	}
	seen[stream.Name+" "+pattern] = true
	if len(meet(stream.Subjects, []string{pattern})) > 0 {
		return true
	}
	return slices.ContainsFunc(stream.Origins(), func(s proto.Source) bool {
		selected, some := intersect(pattern, subject.FilterOf(s.Filter).Patterns()[0])
		return some && len(s.Transforms) == 0 && m.gets(m.byName[s.Stream], selected, seen)
	})
}

// deadSubjects returns the patterns under which a consumer's dead letters are published.
func deadSubjects(own *proto.StreamConfig, c *proto.ConsumerConfig) (letters []string) {
	patterns := c.Filters.Patterns()
	// A transform or a source brings in subjects other than the stream's own.
	if own.Transform == nil && len(own.Origins()) == 0 {
		if stored := meet(own.Subjects, patterns); len(stored) > 0 {
			patterns = stored
		}
	}
	for _, pattern := range patterns {
		letters = append(letters, jsrules.DeadSubject(c.DeadLetter, pattern))
	}
	return letters
}

// meet returns the patterns of the subjects that both lists match.
func meet(these, those []string) (both []string) {
	var tree subject.Tree[string]
	for _, pattern := range those {
		tree.Add(pattern, pattern)
	}
	for _, a := range these {
		for b := range tree.Overlapping(a) {
			common, _ := intersect(a, b)
			both = append(both, common)
		}
	}
	slices.Sort(both)
	return both
}

// intersect returns the pattern of the subjects that both match, if there are any.
func intersect(a, b string) (common string, some bool) {
	if !subject.Overlap(a, b) {
		return "", false
	}
	x, y := strings.Split(a, "."), strings.Split(b, ".")
	for i := range x {
		switch {
		case y[i] == ">":
			return strings.Join(x, "."), true
		case x[i] == ">":
			return strings.Join(append(x[:i], y[i:]...), "."), true
		case x[i] == "*":
			x[i] = y[i]
		}
	}
	return strings.Join(x, "."), true
}
