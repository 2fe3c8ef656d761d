package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const program = "./cmd/flotilla"

type platform struct{ os, arch string }

var platforms = []platform{{"darwin", "amd64"}, {"darwin", "arm64"}, {"linux", "amd64"}, {"linux", "arm64"}}

func (p platform) String() string { return p.os + "/" + p.arch }

// choosePlatforms takes no names for all of them.
func choosePlatforms(names []string) ([]platform, error) {
	for _, name := range names {
		if !slices.ContainsFunc(platforms, func(p platform) bool { return p.String() == name }) {
			return nil, fmt.Errorf("unknown platform %q: choose from %v", name, platforms)
		}
	}
	return slices.DeleteFunc(slices.Clone(platforms), func(p platform) bool {
		return len(names) > 0 && !slices.Contains(names, p.String())
	}), nil
}

// goCommand overrides the user's settings that would change the binary, or make it need a newer CPU.
func (p platform) goCommand(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0",
		"GOFIPS140=off", "GOWORK=off", "GOFLAGS=-mod=readonly -trimpath -buildvcs=false")
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return output, nil
}

// build leaves out what only a debugger reads. Stack traces and profiles keep their names.
func (p platform) build() ([]byte, error) {
	dir, err := os.MkdirTemp("", "flotilla-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "flotilla")
	if _, err := p.goCommand("build", "-ldflags=-s -w", "-o", path, program); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// components returns Go itself, and then the modules that are linked on this platform, by name.
func (p platform) components() ([]*component, error) {
	settings, err := p.goCommand("env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	version, root, _ := strings.Cut(strings.TrimSpace(string(settings)), "\n")
	standard, modules := &component{name: goName, version: version, source: os.DirFS(root)}, map[string]*component{}

	listing, err := p.goCommand("list", "-deps", "-json=ImportPath,Module", program)
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var pkg listedPackage
		if err := decoder.Decode(&pkg); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		switch m := pkg.Module; {
		case m == nil:
			standard.packages = append(standard.packages, "src/"+pkg.ImportPath)
		case m.Replace != nil:
			return nil, fmt.Errorf("go.mod replaces %s, so the notices could not say where its source is", m.Path)
		case !m.Main:
			if modules[m.Path] == nil {
				modules[m.Path] = &component{name: m.Path, version: m.Version, source: os.DirFS(m.Dir)}
			}
			modules[m.Path].packages = append(modules[m.Path].packages, "."+strings.TrimPrefix(pkg.ImportPath, m.Path))
		}
	}
	byName := func(a, b *component) int { return strings.Compare(a.name, b.name) }
	return append([]*component{standard}, slices.SortedFunc(maps.Values(modules), byName)...), nil
}

type listedPackage struct {
	ImportPath string
	Module     *struct { // nil in the standard library
		Path, Version, Dir string
		Main               bool
		Replace            *struct{}
	}
}
