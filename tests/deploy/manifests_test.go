package deploy

import (
	"encoding/base64"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	chart     = checkout + "/deploy/helm/flotilla"
	namespace = "shop"
)

func helm(t *testing.T, values string, args ...string) *exec.Cmd {
	file := save(t, filepath.Join(t.TempDir(), "values.yaml"), values)
	return exec.Command(harness.Tool(t, "helm"), append(args, chart, "--namespace", namespace, "--values", file)...)
}

// manifests are what the chart renders, by kind/name.
type manifests map[string]object

// object is any part of a manifest.
type object struct {
	t     *testing.T
	value any
}

// render renders the release "mq".
func render(t *testing.T, values string, flags ...string) manifests {
	t.Helper()
	m := manifests{}
	// The decoder refuses a key that is given twice.
	documents := yaml.NewDecoder(strings.NewReader(output(t, helm(t, values, append([]string{"template", "mq"}, flags...)...))))
	for {
		o := object{t: t}
		err := documents.Decode(&o.value)
		if errors.Is(err, io.EOF) {
			return m
		}
		check(t, err)
		m[o.text("kind")+"/"+o.text("metadata.name")] = o
	}
}

func (m manifests) named(t *testing.T, kind, name string) object {
	t.Helper()
	o, ok := m[kind+"/"+name]
	if !ok {
		t.Fatalf("the chart renders no %s %s", kind, name)
	}
	return o
}

// at follows a path of keys and indexes. What is missing has a nil value.
func (o object) at(path string) object {
	for step := range strings.SplitSeq(path, ".") {
		list, _ := o.value.([]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			o.value = list[i]
		} else {
			fields, _ := o.value.(map[string]any)
			o.value = fields[step]
		}
	}
	return o
}

// text is a scalar as it is, anything else in YAML, and empty for what is missing.
func (o object) text(path string) string {
	switch value := o.at(path).value.(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return strings.TrimSpace(encode(o.t, value))
	}
}

func (o object) items(path string) (items []object) {
	list, _ := o.at(path).value.([]any)
	for _, value := range list {
		items = append(items, object{o.t, value})
	}
	return items
}

func (o object) pairs(path string) map[string]string {
	return decode[map[string]string](o.t, o.text(path))
}

// want compares values with those in a YAML map of paths.
func (o object) want(byPath string) {
	o.t.Helper()
	for path, value := range decode[map[string]any](o.t, byPath) {
		if got, want := encode(o.t, o.at(path).value), encode(o.t, value); got != want {
			o.t.Errorf("%s is\n%swant\n%s", path, got, want)
		}
	}
}

// files returns those of a ConfigMap or a Secret.
func (o object) files() map[string]string {
	files := o.pairs("data")
	for name, text := range files {
		if o.text("kind") == "Secret" {
			plain, err := base64.StdEncoding.DecodeString(text)
			check(o.t, err)
			files[name] = string(plain)
		}
	}
	return files
}

// selects reports whether the selector at path is not empty, and matches the labels.
func (o object) selects(path string, labels map[string]string) bool {
	selector := o.pairs(path)
	for key, value := range selector {
		if labels[key] != value {
			return false
		}
	}
	return len(selector) > 0
}
