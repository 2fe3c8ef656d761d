package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/conf"
)

// maxIncludes also ends a cycle, in which the parser would exhaust its stack.
const maxIncludes = 256

// token is a value as the parser gives it. A block is a map of them, and a list a slice.
type token interface {
	Value() any
	Line() int
	SourceFile() string
	IsUsedVariable() bool
}

// entry is one key of a nats-server.conf. Errors never quote its value, which may
// be a secret.
type entry struct {
	name     string // as it is written
	key      string // in lower case
	path     string // with the blocks around it, as in cluster.name
	value    any
	file     string
	line     int
	variable bool // another entry refers to it
}

func (e entry) origin() string { return fmt.Sprintf("%s in %s line %d", e.path, e.file, e.line) }

func (e entry) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", e.origin(), fmt.Sprintf(format, args...))
}

// children returns a block's entries in the order of their lines, or none for any other value.
func (e entry) children() []entry {
	block, _ := e.value.(map[string]any)
	var entries []entry
	for name, v := range block {
		key := strings.ToLower(name)
		child := entry{name: name, key: key, path: strings.TrimPrefix(e.path+"."+key, "."), value: v, file: e.file, line: e.line}
		if t, ok := v.(token); ok { // what came from the environment is bare
			child.value, child.variable = t.Value(), t.IsUsedVariable()
			child.file, child.line = cmp.Or(t.SourceFile(), e.file), max(t.Line(), 1)
		}
		entries = append(entries, child)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line), cmp.Compare(a.key, b.key))
	})
	return entries
}

// items returns a list's values, or else the value alone.
func (e entry) items() []entry {
	list, ok := e.value.([]any)
	if !ok {
		return []entry{e}
	}
	items := make([]entry, len(list))
	for i, v := range list {
		items[i] = e
		items[i].value = v
		if t, ok := v.(token); ok {
			items[i].value = t.Value()
		}
		if fields := items[i].children(); len(fields) > 0 {
			items[i].file, items[i].line = fields[0].file, fields[0].line
		}
	}
	return items
}

// text takes a number too, since the parser makes one of a name such as 7.
func (e entry) text() (string, error) {
	switch e.value.(type) {
	case string, int64:
		return fmt.Sprint(e.value), nil
	}
	return "", e.errorf("expected text or a whole number")
}

func (e entry) isBlock() bool {
	_, ok := e.value.(map[string]any)
	return ok
}

func (e entry) number() (int64, error) {
	n, ok := e.value.(int64)
	if !ok {
		return 0, e.errorf("expected a whole number, without quotes")
	}
	return n, nil
}

// duration takes a number for seconds.
func (e entry) duration() (time.Duration, error) {
	text, quoted := e.value.(string)
	if !quoted {
		text = fmt.Sprint(e.value, "s")
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, e.errorf(`expected seconds, or a duration such as "2s"`)
	}
	return d, nil
}

var switchedOn, switchedOff = regexp.MustCompile(`(?i)^(true|enabled?)$`), regexp.MustCompile(`(?i)^(false|disabled?)$`)

func (e entry) enabled() (bool, error) {
	text := fmt.Sprint(e.value)
	if !switchedOn.MatchString(text) && !switchedOff.MatchString(text) {
		return false, e.errorf("expected true, false, enabled or disabled")
	}
	return switchedOn.MatchString(text), nil
}

// blank reports whether the value asks for nothing.
func (e entry) blank() bool {
	switch v := e.value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return e.value == false || e.value == "" || e.value == int64(0)
}

// parseNATS returns a file as one block, with its variables and includes resolved.
func parseNATS(path, text string) (root entry, err error) {
	defer func() {
		if recover() != nil { // the parser checks its stack of blocks by panicking
			err = fmt.Errorf("%s is not a valid nats-server.conf: check its brackets", path)
		}
	}()
	var block map[string]any
	if len(includesOf(text)) == 0 {
		block, err = conf.ParseWithChecks(text + "\n")
	} else {
		// Only given a path does the parser look for includes beside the file.
		if err := checkIncludes(path, new(maxIncludes)); err != nil {
			return entry{}, err
		}
		block, err = conf.ParseFileWithChecks(path)
	}
	if err != nil {
		return entry{}, explainNATS(path, err)
	}
	return entry{value: block, file: path}, nil
}

// includeOrNoise matches strings and comments too, so that what they hold is passed over.
var includeOrNoise = regexp.MustCompile(`(?im)(?:^|[\s{,;])include[ \t]+("[^"]*"|'[^']*'|[^\s;}']+)|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?:#|(?:^|[ \t])//).*`)

func includesOf(text string) (names []string) {
	for _, match := range includeOrNoise.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			names = append(names, strings.Trim(match[1], `"'`))
		}
	}
	return names
}

// checkIncludes vets the files that the parser is about to read with no bounds and no decoding.
func checkIncludes(path string, allowance *int) error {
	if *allowance--; *allowance < 0 {
		return fmt.Errorf("%s includes itself, or is one of more than %d included files", path, maxIncludes)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the included file %s does not exist", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s has or is an include, so it must be a regular file", path)
	}
	raw, err := readBounded(path)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(raw, []byte("\uFEFF")) || bytes.IndexByte(raw, 0) >= 0 {
		return fmt.Errorf("%s has or is an include, so it must be UTF-8 without a byte order mark", path)
	}
	for _, name := range includesOf(string(raw)) {
		if err := checkIncludes(filepath.Join(filepath.Dir(path), name), allowance); err != nil {
			return err
		}
	}
	return nil
}

// The parts of the parser's errors that cannot be a secret. An unquoted password
// that starts with $ is taken for a variable, so only a usual name is repeated.
var (
	failedInclude  = regexp.MustCompile(`^error parsing include file '([^']*)', `)
	failedVariable = regexp.MustCompile(`(?s)^variable reference for '(?:([A-Z][A-Z_]*[0-9]?)|.*?)' on line (\d+) (can not be found)?`)
	failedSyntax   = regexp.MustCompile(`^Parse error on line (\d+): '([A-Za-z0-9 ,-]*)`)
)

func explainNATS(path string, err error) error {
	message := err.Error()
	for m := failedInclude.FindStringSubmatch(message); m != nil; m = failedInclude.FindStringSubmatch(message) {
		path, message = filepath.Join(filepath.Dir(path), m[1]), message[len(m[0]):]
	}
	if m := failedVariable.FindStringSubmatch(message); m != nil {
		name := cmp.Or(m[1], "on this line")
		if m[3] == "" {
			return fmt.Errorf("%s line %s: the environment's value for the variable %s does not parse; put quotes inside it", path, m[2], name)
		}
		return fmt.Errorf("%s line %s: the variable %s is set neither earlier in the file nor in the environment", path, m[2], name)
	}
	if m := failedSyntax.FindStringSubmatch(message); m != nil {
		reason, _, _ := strings.Cut(m[2], ", but")
		return fmt.Errorf("%s is not a valid nats-server.conf: line %s: %s", path, m[1], strings.TrimSpace(reason))
	}
	return fmt.Errorf("%s is not a valid nats-server.conf: a key has no value, or a number or date is out of range", path)
}
