package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	melonRoot           = "MelonMQ"
	environmentVariable = "ASPNETCORE_ENVIRONMENT"
	maxMelonKeyBytes    = 1 << 10 // so that nesting cannot multiply a file's size much
)

// leaf is one value as .NET sees it, whatever its source: text, under a path of names and
// indexes with colons between them.
type leaf struct {
	path, text string
	hollow     bool // it is {} or []
	null       bool
	place      string // a file and line, or a variable
	variable   bool
}

// key is the path in the form by which paths are compared.
func (v leaf) key() string { return strings.ToLower(v.path) }

func (v leaf) origin() string {
	if v.variable {
		return v.place
	}
	return v.place + ": " + v.path
}

// flattener turns a JSON document into leaves.
type flattener struct {
	path, text    string
	counted, line int // the line of that offset
	leaves        []leaf
	lines         map[string]int // by key
}

// commentName matches the names that people give to comments where JSON allows none.
var commentName = regexp.MustCompile(`(?i)^(//|#|_+comment|\$(comment|schema)$)`)

func parseMelon(path, text string) ([]leaf, error) {
	root, err := hujson.Parse([]byte(text + "\n")) // a last comment needs its line ended
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON: %s", path, explainJSON(err))
	}
	object, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, fmt.Errorf(`%s: expected an object, such as {"%s": {}}`, path, melonRoot)
	}
	f := flattener{path: path, text: text, line: 1, lines: make(map[string]int)}
	err = f.addMembers("", object)
	return f.leaves, err
}

// explainJSON leaves out the literal that the parser quotes, which may be a password.
func explainJSON(err error) string {
	message := strings.TrimPrefix(err.Error(), "hujson: ")
	if where, _, found := strings.Cut(message, "invalid literal"); found {
		return where + `expected true, false, a number, or text in straight double quotes with each \ doubled`
	}
	return message
}

func (f *flattener) addMembers(prefix string, object *hujson.Object) error {
	for _, member := range object.Members {
		name := member.Name.Value.(hujson.Literal).String() // the parser admits no other name
		if commentName.MatchString(name) {
			continue
		}
		if err := f.add(prefix+name, member.Value); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) add(path string, node hujson.Value) error {
	f.line, f.counted = f.line+strings.Count(f.text[f.counted:node.StartOffset], "\n"), node.StartOffset
	v := leaf{path: path, place: fmt.Sprintf("%s line %d", f.path, f.line), hollow: true}
	if len(path) > maxMelonKeyBytes {
		return fmt.Errorf("%s: the key is too long, or nested too deeply", v.place)
	}
	switch content := node.Value.(type) {
	case *hujson.Object:
		if len(content.Members) > 0 {
			return f.addMembers(path+":", content)
		}
	case *hujson.Array:
		for i, item := range content.Elements {
			if err := f.add(path+":"+strconv.Itoa(i), item); err != nil {
				return err
			}
		}
		if len(content.Elements) > 0 {
			return nil
		}
	case hujson.Literal:
		if v.null = content.Kind() == 'n'; v.null {
			break
		}
		if first, repeated := f.lines[v.key()]; repeated {
			return fmt.Errorf("%s: already set on line %d", v.origin(), first)
		}
		v.text, v.hollow, f.lines[v.key()] = content.String(), false, f.line
	}
	f.leaves = append(f.leaves, v)
	return nil
}

// readOverlay returns the leaves of the file that ASP.NET lays over path, if there is one.
// With no environment named that is Production's, where security settings are apt to be.
func readOverlay(path, environment string) ([]leaf, error) {
	if environment == "" {
		environment = "Production"
	}
	extension := filepath.Ext(path)
	capitalised := strings.ToUpper(environment[:1]) + strings.ToLower(environment[1:]) // as Windows would find it
	for _, name := range slices.Compact([]string{environment, capitalised}) {
		overlay := strings.TrimSuffix(path, extension) + "." + name + extension
		text, err := readText(overlay)
		if err == nil {
			return parseMelon(overlay, text)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("configuration file: %w", err)
		}
	}
	return nil, nil
}

// melonVariable also takes in a security variable that is short of an underscore, so that it
// stops the start. Others with one underscore are clients', or injected by Kubernetes.
var melonVariable = regexp.MustCompile(`(?i)^melonmq(__|:|_(security|tcptls)_)`)
