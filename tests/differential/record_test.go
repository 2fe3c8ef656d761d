package differential

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// fields is an answer's values by their paths, such as "state.first_seq".
type fields map[string]string

const absent = "(absent)"

// observation is one step of a scenario, and the answer to it.
type observation struct {
	step   string
	answer fields
}

type record []observation

func (r record) String() string {
	var text strings.Builder
	for _, o := range r {
		fmt.Fprintf(&text, "%s\n   ", o.step)
		for _, path := range slices.Sorted(maps.Keys(o.answer)) {
			fmt.Fprintf(&text, " %s=%s", path, o.answer[path])
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// mismatch is a field in which the systems disagree.
type mismatch struct{ scenario, step, field, ours, theirs string }

func mismatches(scenario string, ours, theirs observation) (found []mismatch) {
	refused := ours.answer["error"] != "" && theirs.answer["error"] != ""
	paths := maps.Clone(ours.answer)
	maps.Copy(paths, theirs.answer)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if a, b := cmp.Or(ours.answer[path], absent), cmp.Or(theirs.answer[path], absent); a != b {
			if refused && path != "error" && path != "type" {
				path = "beside the error." + path
			}
			found = append(found, mismatch{scenario, ours.step, path, a, b})
		}
	}
	// A refusal lacks all that a success has, which says nothing more.
	if i := slices.IndexFunc(found, mismatch.refusedByOne); i >= 0 {
		return found[i : i+1]
	}
	return found
}

func (m mismatch) refusedByOne() bool {
	return m.field == "error" && (m.ours == absent || m.theirs == absent)
}

// agree reports whether every mismatch of two observations is intended.
func agree(scenario string, ours, theirs observation) bool {
	return !slices.ContainsFunc(mismatches(scenario, ours, theirs), func(m mismatch) bool { return explain(m) == nil })
}

// mostReported bounds a report's lines: later mismatches mostly follow from earlier ones.
const mostReported = 120

// judge describes the mismatches that are not intended, and counts those that are.
func judge(scenario string, ours, theirs record) string {
	var lines []string
	for i := range min(len(ours), len(theirs)) {
		if ours[i].step != theirs[i].step {
			lines = append(lines, fmt.Sprintf("step %d is %s, but with nats-server %s", i+1, ours[i].step, theirs[i].step))
			break
		}
		heading := []string{fmt.Sprintf("step %d: %s", i+1, ours[i].step)}
		for _, m := range mismatches(scenario, ours[i], theirs[i]) {
			if d := explain(m); d != nil {
				occurred.Store(d, true)
				continue
			}
			lines = append(append(lines, heading...), fmt.Sprintf("    %s: Flotilla %.300s, nats-server %.300s", m.field, m.ours, m.theirs))
			heading = nil
		}
	}
	if len(ours) != len(theirs) {
		lines = append(lines, fmt.Sprintf("Flotilla took %d steps, and nats-server %d", len(ours), len(theirs)))
	}
	return strings.Join(lines[:min(len(lines), mostReported)], "\n")
}

func TestJudgeFindsEveryKindOfMismatch(t *testing.T) {
	base := record{{"get", fields{"seq": "1"}}}
	if report := judge("Example", base, base); report != "" {
		t.Errorf("a record differs from itself: %s", report)
	}
	for kind, other := range map[string]record{
		"another value":   {{"get", fields{"seq": "2"}}},
		"another type":    {{"get", fields{"seq": `"1"`}}},
		"a further field": {{"get", fields{"seq": "1", "duplicate": "true"}}},
		"a refusal":       {{"get", fields{"error": `"404/10037 no message found"`}}},
		"another step":    {{"put", fields{"seq": "1"}}},
		"a further step":  {base[0], base[0]},
	} {
		if judge("Example", base, other) == "" || judge("Example", other, base) == "" {
			t.Errorf("%s goes unnoticed", kind)
		}
	}
}
