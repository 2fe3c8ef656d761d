package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

const goName = "Go"

// component is a module, or Go's runtime and standard library.
type component struct {
	name, version string
	source        fs.FS
	packages      []string // the directories of source that are linked
}

var (
	licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|unlicense|copying)([-._].*)?$`)
	noticeName  = regexp.MustCompile(`(?i)^(notice|patents|copyright)([-._].*)?$`)
)

const preamble = `The flotilla binary in this archive contains the software below, unmodified.
Flotilla's own licence is in LICENSE.
`

// Section 3.2 of the MPL asks that whoever gets a binary is told how to get the source.
const mplSource = `
The source code of this module is available under the Mozilla Public License 2.0,
from the repository that its name gives. This command fetches the version used here:

    go mod download -json %s@%s
`

// notices returns the text of THIRD-PARTY-NOTICES.txt.
func notices(components []*component) ([]byte, error) {
	text := bytes.NewBufferString(preamble)
	for _, c := range components {
		files, err := c.legalFiles()
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", c.name, c.version, err)
		}
		fmt.Fprintf(text, "\n%[1]s\n%[2]s %[3]s\n%[1]s\n", strings.Repeat("=", 80), c.name, c.version)
		if slices.ContainsFunc(files, func(f file) bool { return bytes.Contains(f.data, []byte("Mozilla Public License")) }) {
			fmt.Fprintf(text, mplSource, c.name, c.version)
		}
		for _, f := range files {
			fmt.Fprintf(text, "\n--- %s ---\n\n%s\n", f.path, bytes.TrimRight(f.data, "\r\n"))
		}
	}
	return text.Bytes(), nil
}

// legalFiles returns each text once, the root's first. A module may keep borrowed code under a
// licence of its own, so they come from every directory between a linked package and the root.
func (c *component) legalFiles() (files []file, err error) {
	dirs := map[string]bool{".": true}
	for _, dir := range c.packages {
		for dir = path.Clean(dir); dir != "."; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	licensed := false
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		entries, err := fs.ReadDir(c.source, dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			isLicence := licenceName.MatchString(name)
			if entry.IsDir() || path.Ext(name) == ".go" || !isLicence && !noticeName.MatchString(name) {
				continue
			}
			data, err := fs.ReadFile(c.source, path.Join(dir, name))
			if err != nil {
				return nil, err
			}
			// Packagers may move Go's licence out of its root. The packages that it vendors have the same one.
			licensed = licensed || isLicence && (dir == "." || c.name == goName && strings.HasPrefix(dir, "src/vendor/"))
			if !slices.ContainsFunc(files, func(f file) bool { return bytes.Equal(f.data, data) }) {
				files = append(files, file{path: path.Join(dir, name), data: data})
			}
		}
	}
	if !licensed {
		return nil, errors.New("it has no licence file, so it may not be distributed")
	}
	return files, nil
}
