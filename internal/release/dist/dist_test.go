package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

// tree has files that hold their own names.
func tree(paths ...string) fstest.MapFS {
	source := fstest.MapFS{}
	for _, path := range paths {
		source[path] = &fstest.MapFile{Data: []byte("text of " + path + "\n")}
	}
	return source
}

func TestChoosingPlatforms(t *testing.T) {
	for names, want := range map[string]string{
		"":                                     "[darwin/amd64 darwin/arm64 linux/amd64 linux/arm64] <nil>",
		"linux/arm64 darwin/arm64 linux/arm64": "[darwin/arm64 linux/arm64] <nil>",
		"linux/amd64 macos/arm64":              `[] unknown platform "macos/arm64": choose from [darwin/amd64`,
	} {
		if got := fmt.Sprintln(choosePlatforms(strings.Fields(names))); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %s, want %s", names, got, want)
		}
	}
}

var wanted = []string{
	"LICENSE", "README.md", "docs/nats.md", "deploy/helm/flotilla/.helmignore", "deploy/systemd/flotilla@.service",
}

func TestAnArchiveHasNothingOfTheMachine(t *testing.T) {
	used := tree(slices.Concat(wanted, []string{"deploy/.env", "deploy/helm/.env", "docs/.DS_Store", "docs/.cache/page", "data/wal"})...)
	for _, f := range used {
		f.ModTime, f.Mode = time.Now(), 0o700
	}
	if !bytes.Equal(archiveOf(t, used), archiveOf(t, tree(wanted...))) {
		t.Error("times, modes or stray files changed the archive")
	}
}

func archiveOf(t *testing.T, source fs.FS) []byte {
	t.Helper()
	files, err := readDocuments(source)
	if err != nil || len(files) != len(wanted) {
		t.Fatalf("read %d files, want %d: %v", len(files), len(wanted), err)
	}
	archive, err := pack("root", files)
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func TestNoticesCoverWhatIsLinked(t *testing.T) {
	borrower := tree("LICENSE.txt", "NOTICE", "license.go", "inner/COPYING", "inner/deep/code.go", "unused/LICENSE")
	copyleft := fstest.MapFS{"LICENSE": {Data: []byte("Mozilla Public License, version 2.0")}}
	text, err := notices([]*component{
		{name: goName, source: tree("src/vendor/x/LICENSE"), packages: []string{"src/vendor/x"}},
		{name: "example.com/borrower", version: "v1.0.0", source: borrower, packages: []string{"./inner/deep"}},
		{name: "example.com/copyleft", version: "v2.0.0", source: copyleft, packages: []string{"."}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for part, want := range map[string]int{
		"text of src/vendor/x/LICENSE": 1, "text of LICENSE.txt": 1, "text of NOTICE": 1, "text of inner/COPYING": 1,
		"license.go": 0, "unused": 0, "go mod download": 1, "go mod download -json example.com/copyleft@v2.0.0": 1,
	} {
		if got := bytes.Count(text, []byte(part)); got != want {
			t.Errorf("%q is there %d times, want %d:\n%s", part, got, want, text)
		}
	}
}

func TestAModuleWithoutALicenceIsRefused(t *testing.T) {
	bare := &component{name: "example.com/bare", version: "v1.0.0", source: tree("NOTICE", "borrowed/LICENSE"), packages: []string{"./borrowed"}}
	if _, err := notices([]*component{bare}); err == nil || !strings.Contains(err.Error(), "example.com/bare v1.0.0: it has no licence") {
		t.Errorf("got %v", err)
	}
}
