package proto

import (
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto/subject"
)

// maxCycleSteps bounds the search for a cycle, which holds up the meta group.
const maxCycleSteps = 1 << 20

// demand is for the messages of a stream that match a filter.
type demand struct{ stream, filter string }

// CheckCycles refuses a valid configuration under which a message that the stream has
// copied could come round to be copied again. Streams may copy each other as long as
// their filters prevent that. find returns another of the tenant's streams, or nil.
func (c *StreamConfig) CheckCycles(find func(name string) *StreamConfig) error {
	queue, steps := c.demandsBehind(">")
	seen := map[demand]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		d, origin := queue[0], c
		if d.stream != c.Name {
			origin = find(d.stream)
		}
		if origin == nil || seen[d] {
			continue
		}
		seen[d] = true
		upstream, looked := origin.demandsBehind(d.filter)
		switch steps += looked; {
		case origin == c && len(upstream) > 0:
			return RuleCopyCycle.broken("the messages that stream %q copies from %q could come back to it", c.Name, upstream[0].stream)
		case steps > maxCycleSteps:
			return Errorf(CodeStreamConfig, "stream %q has too many sources, direct or not, to rule out a cycle", c.Name)
		}
		queue = append(queue, upstream...)
	}
	return nil
}

// demandsBehind returns what the stream asks of its origins that could give it a message
// under the filter, and how many routes it has.
func (c *StreamConfig) demandsBehind(filter string) (demands []demand, routes int) {
	for _, s := range c.Origins() {
		for _, t := range s.routes() {
			if routes++; subject.Overlap(t.image(), filter) {
				demands = append(demands, demand{s.Stream, t.filter()})
			}
		}
	}
	return demands, routes
}

// image returns a pattern that matches at least all the subjects that t makes.
func (t *Transform) image() string {
	if t.Dest == "" {
		return t.filter()
	}
	tokens := strings.Split(t.Dest, ".")
	if i := slices.IndexFunc(tokens, isFunction); i >= 0 { // it may give any number of tokens
		tokens = append(tokens[:i], ">")
	}
	return strings.Join(tokens, ".")
}

// isFunction tells "$1" and "{{...}}" from a literal token, such as "$KV".
func isFunction(token string) bool {
	index, numbered := strings.CutPrefix(token, "$")
	return numbered && strings.Trim(index, "+-0123456789") == "" || strings.HasPrefix(token, "{{")
}
