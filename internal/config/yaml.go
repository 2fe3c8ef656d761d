package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func readYAML(path, text string) (source, error) {
	root, err := parseYAML(text)
	if err != nil {
		return source{}, fmt.Errorf("%s is not valid YAML: %s", path, explain(err))
	}
	if root == nil {
		return source{}, nil
	}
	var s source
	err = s.readMapping(path, root)
	return s, err
}

func explain(yamlErr error) string {
	message := strings.TrimPrefix(yamlErr.Error(), "yaml: ")
	switch {
	case strings.HasPrefix(message, "unknown anchor"): // it quotes the value, which may be the key
		return "a value starts with *, but names no anchor; put it in quotes"
	case strings.HasPrefix(message, "line "):
		return message
	}
	return "line 1: " + message // the parser takes its line zero for no line
}

// parseYAML returns the only document that has any content, or nil.
func parseYAML(text string) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts here", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func (s *source) readMapping(path string, root *yaml.Node) error {
	origin := func(n *yaml.Node) string { return fmt.Sprintf("%s line %d", path, n.Line) }
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf("%s: expected settings in the form key: value, with a space after the colon", origin(root))
	}
	lines := make(map[string]int)
	for i := 0; i < len(root.Content); i += 2 {
		key, content := root.Content[i], resolve(root.Content[i+1])
		if first, repeated := lines[key.Value]; repeated {
			return fmt.Errorf("%s (%s): already set on line %d", key.Value, origin(key), first)
		}
		lines[key.Value] = key.Line
		switch known := lookup(key.Value); {
		case known == nil && sections[key.Value] == nil:
			return fmt.Errorf("%s: %w", origin(key), unknownKey(key.Value, content))
		case isNull(content):
		case known == nil:
			if err := s.readSection(place{content, path, key.Value, key.Value}); err != nil {
				return err
			}
		default:
			text, err := flatten(known, content)
			if err != nil {
				return fmt.Errorf("%s (%s): %w", key.Value, origin(key), err)
			}
			s.set(key.Value, text, origin(key))
		}
	}
	return nil
}

func unknownKey(key string, content *yaml.Node) error {
	if near := closest(strings.ToLower(key), slices.Sorted(maps.Keys(sections))); near != "" {
		return fmt.Errorf("unknown key %q; did you mean %s?", key, near)
	}
	meant := key
	if content.Kind == yaml.MappingNode && len(content.Content) > 0 {
		meant += "_" + content.Content[0].Value // keys are flat: level under log is log_level
	}
	if near := nearest(meant); near != nil {
		return fmt.Errorf("unknown key %q; did you mean %s?", key, near.key)
	}
	return fmt.Errorf("unknown key %q; docs/configuration.md lists the keys", key)
}

// flatten returns a value as a flag would spell it. YAML's own types are
// ignored, so that a name such as 007 stays as it was written.
func flatten(s *setting, n *yaml.Node) (string, error) {
	switch {
	case n.Kind == yaml.ScalarNode:
		return n.Value, nil
	case s.kind != kindList:
		return "", errors.New("expected a single value; put it in quotes if it has brackets or braces")
	case n.Kind != yaml.SequenceNode:
		return "", errors.New("expected a list, such as [a:1, b:2], with no space after the colons")
	}
	items := make([]string, len(n.Content))
	for i, item := range n.Content {
		if item = resolve(item); item.Kind != yaml.ScalarNode {
			return "", fmt.Errorf("item %d is not plain text; write it with no space after the colon", i+1)
		}
		items[i] = item.Value
	}
	return strings.Join(items, ","), nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Tag == "!!null" }
