package proto

import (
	"fmt"
	"slices"
	"testing"
)

func numbered(format string, count int) (patterns []string) {
	for i := range count {
		patterns = append(patterns, fmt.Sprintf(format, i))
	}
	return patterns
}

func TestListsOfPatternsAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		patterns []string
		fit      bool
	}{
		"the most with wildcards": {numbered("a.%d.*", 1024), true},
		"the most in all":         {append(numbered("a.%d", maxPatterns-32), numbered("b.%d.*", 32)...), true},
		"too many":                {numbered("a.%d", maxPatterns+1), false},
		// The overlap is never sought.
		"too many with wildcards": {append(numbered("a.%d.*", 1024), ">"), false},
	} {
		stream := StreamConfig{Name: "s", Retention: RetainLimits, Replicas: 1, Subjects: c.patterns}
		got, want := [2]Code{CodeOf(stream.Validate()), CodeOf(consumer("c", c.patterns...).Validate(&stream, nil))}, [2]Code{}
		if !c.fit {
			want = [2]Code{CodeStreamConfig, CodeConsumerConfig}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestTheSearchOfAWorkQueueForOverlapsIsBounded(t *testing.T) {
	admit := func(c *ConsumerConfig, rivals ...*ConsumerConfig) Code {
		_, err := c.Admit(CreateOnly, &StreamConfig{Retention: RetainWorkQueue}, slices.Values(rivals))
		return CodeOf(err)
	}
	literal := consumer("literal", numbered("a.%d", 8192)...)
	wantEqual(t, admit(consumer("c", numbered("b.%d", 8192)...), literal), Code(""))
	wantEqual(t, admit(consumer("c", "b", "*.8191"), literal), CodeWorkQueueOverlap)
	wild := consumer("wild", numbered("*.b%d", 1024)...)
	wantEqual(t, admit(wild, literal), CodeConsumerConfig)
	wantEqual(t, admit(literal, wild), CodeConsumerConfig)
}

func TestATagIsNotRequiredAndExcludedInAnotherCase(t *testing.T) {
	stream := StreamConfig{Name: "s", Retention: RetainLimits, Replicas: 1, Tags: []string{"SSD"}, ExcludedTags: []string{"ssD"}}
	wantEqual(t, CodeOf(stream.Validate()), CodeStreamConfig)
}
