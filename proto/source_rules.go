package proto

import (
	"cmp"
	"errors"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto/subject"
)

// Bounds on a stream's sources, and on the transforms of each.
const (
	maxSources    = 1024
	maxTransforms = 1024
)

// originRules has the rules that mirrors and sources share, under each one's names.
type originRules struct{ name, bothFilters, filter, dest, overlap Rule }

var (
	mirrorRules = originRules{RuleMirrorName, RuleMirrorBothFilters, RuleMirrorFilter, RuleMirrorDest, RuleMirrorOverlap}
	sourceRules = originRules{RuleSourceName, RuleSourceBothFilters, RuleSourceFilter, RuleSourceDest, RuleSourceOverlap}
)

func (c *StreamConfig) checkMirror() error {
	switch {
	case c.Mirror == nil:
		return nil
	case c.FirstSeq > 0:
		return RuleMirrorFirstSeq.broken("a mirror cannot have a first sequence")
	case len(c.Subjects) > 0:
		return RuleMirrorSubjects.broken("a mirror cannot have subjects")
	case len(c.Sources) > 0:
		return RuleMirrorSources.broken("a mirror cannot have sources")
	case c.Counters:
		return RuleMirrorCounters.broken("a mirror cannot keep counters")
	case c.AllowAtomic:
		return RuleMirrorAtomic.broken("a mirror cannot allow atomic batches")
	case c.AllowSchedules:
		return RuleMirrorSchedules.broken("a mirror cannot allow schedules")
	case c.MarkerTTL > 0:
		return RuleMirrorMarkers.broken("a mirror cannot have a marker TTL")
	}
	return c.Mirror.check(c.Name, mirrorRules)
}

func (c *StreamConfig) checkSources() error {
	switch {
	case len(c.Sources) > maxSources:
		return Errorf(CodeStreamConfig, "a stream cannot have more than %d sources", maxSources)
	case len(c.Sources) > 0 && c.AllowSchedules:
		return RuleSourceSchedules.broken("a stream with sources cannot allow schedules")
	}
	seen := map[string]bool{}
	for _, s := range c.Sources {
		if err := s.check(c.Name, sourceRules); err != nil {
			return err
		}
		if s.Filter == ">" {
			s.Filter = ""
		}
		if seen[s.Key()] {
			return RuleSourceRepeated.broken("stream %q is a source twice, with the same filters", s.Stream)
		}
		seen[s.Key()] = true
	}
	return nil
}

func (s *Source) check(copier string, rules originRules) error {
	switch {
	case !ValidName(s.Stream):
		return rules.name.broken("the name %q of a stream to copy is not valid: "+nameRule, s.Stream)
	case s.Stream == copier:
		return RuleCopyCycle.broken("stream %q cannot copy itself", copier)
	case s.Filter != "" && len(s.Transforms) > 0:
		return rules.bothFilters.broken("the copying of stream %q takes a filter or transforms, not both", s.Stream)
	case len(s.Transforms) > maxTransforms:
		return Errorf(CodeStreamConfig, "the copying of stream %q cannot have more than %d transforms", s.Stream, maxTransforms)
	}
	var filters []string
	for _, t := range s.routes() {
		if err := t.check(rules.filter, rules.dest); err != nil {
			return err
		}
		filters = append(filters, t.filter())
	}
	if a, b, found := firstOverlap(filters); found {
		return rules.overlap.broken("filter %q overlaps with %q in the copying of stream %q", a, b, s.Stream)
	}
	return nil
}

// routes returns the transforms, or the one that the filter amounts to.
func (s *Source) routes() []Transform {
	if len(s.Transforms) > 0 {
		return s.Transforms
	}
	return []Transform{{Source: s.Filter}}
}

func (t *Transform) check(source, dest Rule) error {
	if _, found := firstInvalid([]string{t.filter()}); found {
		return source.broken("subject %q is not valid", t.Source)
	}
	_, err := subject.NewMapping(t.Source, t.Dest)
	if err == nil && !utf8.ValidString(t.Dest) {
		err = errors.New("not UTF-8")
	}
	if err != nil {
		return dest.broken("%v, in the mapping of %q to %q", err, t.filter(), t.Dest)
	}
	return nil
}

func (t *Transform) filter() string { return cmp.Or(t.Source, ">") }
