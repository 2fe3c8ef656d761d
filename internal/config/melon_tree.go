package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// tree is the leaves of all of MelonMQ's sources, each laid over those before it. It keeps track
// of the paths that were asked for, since the rest are unknown, and of the first mistake.
type tree struct {
	leaves []leaf
	index  map[string]int    // by key
	asked  map[string]string // paths, by key
	err    error
}

func newTree(sources ...[]leaf) *tree {
	t := &tree{index: make(map[string]int), asked: make(map[string]string)}
	for _, v := range slices.Concat(sources...) {
		switch i, seen := t.index[v.key()]; {
		case v.null:
			t.checkNull(v)
		case !seen:
			t.index[v.key()] = len(t.leaves)
			t.leaves = append(t.leaves, v)
		case !v.hollow:
			v.path = t.leaves[i].path // a user keeps the file's spelling under a variable in capitals
			t.leaves[i] = v
		}
	}
	return t
}

// checkNull refuses a null that is laid over a security setting. It counts as not set, so the
// credential that it is meant to withdraw would stay valid.
func (t *tree) checkNull(null leaf) {
	for _, v := range t.leaves {
		if covered := v.key() == null.key() || strings.HasPrefix(v.key(), null.key()+":"); covered && !v.hollow && isSecuritySetting(v.key()) {
			t.failf(null, "null does not unset what %s sets; remove it there", v.place)
		}
	}
}

func (t *tree) failf(v leaf, format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf("%s: %s", v.origin(), fmt.Sprintf(format, args...))
	}
}

func (t *tree) find(path string) (v leaf, given bool) {
	key := strings.ToLower(path)
	t.asked[key] = path
	if i, given := t.index[key]; given {
		return t.leaves[i], true
	}
	return leaf{path: path, place: "by default"}, false
}

// single returns the value at a path. One that is not given has no text, but can still be blamed.
func (t *tree) single(path string) (v leaf, given bool) {
	if v, given = t.find(path); v.hollow {
		t.failf(v, "expected a single value")
	}
	return v, given
}

// trimmed is single for text that blanks cannot be part of.
func (t *tree) trimmed(path string) (v leaf, given bool) {
	v, given = t.single(path)
	v.text = strings.TrimSpace(v.text)
	return v, given
}

func (t *tree) boolean(path string, fallback bool) (on bool, v leaf) {
	v, given := t.trimmed(path)
	if !given {
		return fallback, v
	}
	on, err := parseSwitch(v.text)
	if err != nil {
		t.failf(v, "%v", err)
	}
	return on, v
}

// number returns zero for one that is not given.
func (t *tree) number(path string, least, most int) (n int, v leaf, given bool) {
	if v, given = t.trimmed(path); !given {
		return 0, v, false
	}
	n, err := parseBetween(v.text, least, most)
	if err != nil {
		t.failf(v, "%v", err)
	}
	return n, v, true
}

func (t *tree) atLeast(path string, least int) (n int, v leaf, given bool) {
	return t.number(path, least, math.MaxInt32)
}

// choice returns one of the choices, in lower case. The first is the default.
func (t *tree) choice(path string, choices ...string) (string, leaf) {
	v, given := t.trimmed(path)
	chosen := strings.ToLower(v.text)
	if !given {
		return choices[0], v
	}
	if !slices.Contains(choices, chosen) {
		t.failf(v, "expected one of %s", strings.Join(choices, ", "))
	}
	return chosen, v
}

// under returns the leaves below a path.
func (t *tree) under(path string) []leaf {
	prefix := strings.ToLower(path) + ":"
	return slices.DeleteFunc(slices.Clone(t.leaves), func(v leaf) bool { return !strings.HasPrefix(v.key(), prefix) })
}

// members returns a leaf for each name directly below a path: its own, or else the first below it.
func (t *tree) members(path string) map[string]leaf {
	if v, given := t.find(path); given && !v.hollow {
		t.failf(v, "expected a list or an object, not a single value")
	}
	depth, members := strings.Count(path, ":")+1, make(map[string]leaf)
	for _, v := range slices.Backward(t.under(path)) {
		members[strings.Split(v.path, ":")[depth]] = v
	}
	return members
}

// items returns the paths of a list's items, in order.
func (t *tree) items(path string) []string {
	members := t.members(path)
	var indexes []int
	for _, name := range slices.Sorted(maps.Keys(members)) {
		i, err := strconv.Atoi(name)
		if err != nil {
			// The name may be an API key, so it is neither quoted here nor reported as unknown.
			t.failf(leaf{path: path, place: members[name].place}, "expected a list")
			for _, v := range t.under(path) {
				t.find(v.path)
			}
			return nil
		}
		indexes = append(indexes, i)
	}
	slices.Sort(indexes)
	var paths []string
	for _, i := range slices.Compact(indexes) {
		paths = append(paths, path+":"+strconv.Itoa(i))
	}
	return paths
}

// texts returns the items of a list of text that are not blank.
func (t *tree) texts(path string) (items []leaf) {
	for _, item := range t.items(path) {
		if v, _ := t.trimmed(item); v.text != "" {
			items = append(items, v)
		}
	}
	return items
}
