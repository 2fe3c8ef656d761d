package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// place is a value within one of a YAML file's sections.
type place struct {
	*yaml.Node
	file string
	path string // as in credentials[2].role
	key  string // the last part of path
}

func (p place) origin() string { return fmt.Sprintf("%s (%s line %d)", p.path, p.file, p.Line) }

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p.origin(), fmt.Sprintf(format, args...))
}

// items counts from 1, as people do.
func (p place) items() []place {
	items := make([]place, len(p.Content))
	for i, item := range p.Content {
		items[i] = place{Node: resolve(item), file: p.file, path: fmt.Sprintf("%s[%d]", p.path, i+1)}
	}
	return items
}

type reader func(place) error

// into reads a single value.
func into[T any](field *T, parse func(string) (T, error)) reader {
	return func(p place) (err error) {
		if p.Kind != yaml.ScalarNode {
			return p.errorf("expected a single value")
		}
		if *field, err = parse(strings.TrimSpace(p.Value)); err != nil {
			return p.errorf("%v", err)
		}
		return nil
	}
}

// readers are those of a mapping's keys.
type readers map[string]reader

// read refuses a key with no value, since a permission or a tenant that is left out gives more
// rights. It never repeats an unknown key, which a missing space may have joined to a secret.
func (r readers) read(p place) error {
	if p.Kind != yaml.MappingNode {
		return p.errorf("expected keys and values, with a space after each colon")
	}
	var seen []string
	for i := 0; i < len(p.Content); i += 2 {
		key := p.Content[i]
		field := place{Node: resolve(p.Content[i+1]), file: p.file, path: p.path + "." + key.Value, key: key.Value}
		switch {
		case r[key.Value] == nil:
			p.Node = key
			return p.errorf("a key here is not one of %s", strings.Join(slices.Sorted(maps.Keys(r)), ", "))
		case slices.Contains(seen, key.Value):
			return field.errorf("it is set twice; each item of a list starts with -")
		case isNull(field.Node):
			return field.errorf("it has no value")
		}
		seen = append(seen, key.Value)
		if err := r[key.Value](field); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) readSection(p place) error {
	if p.Kind != yaml.SequenceNode {
		return p.errorf("expected a list, with - before each item")
	}
	for _, item := range p.items() {
		if err := sections[p.key](s, item); err != nil {
			return err
		}
	}
	return nil
}
