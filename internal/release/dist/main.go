// Command dist makes the release archives, for `make dist`. It runs in the module's root,
// and its arguments are the platforms, such as linux/arm64.
//
// Invariant: the archives' bytes follow from the source and the version of Go alone. They
// hold nothing of the machine, its clock, the checkout's path or git.
package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/internal/release"
)

const outputDir = "dist"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	chosen, err := choosePlatforms(names)
	if err != nil {
		return err
	}
	documents, err := readDocuments(os.DirFS("."))
	if err != nil {
		return err
	}
	// An archive of an earlier run would be taken for one of this.
	if err := os.RemoveAll(outputDir); err != nil {
		return err
	}
	if err := os.Mkdir(outputDir, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, p := range chosen {
		name := fmt.Sprintf("flotilla-%s-%s-%s", release.Version, p.os, p.arch)
		archive, err := assemble(name, p, documents)
		if err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		if err := write(name+".tar.gz", archive); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s.tar.gz\n", sha256.Sum256(archive), name)
	}
	return write("SHA256SUMS", []byte(sums.String()))
}

func assemble(name string, p platform, documents []file) ([]byte, error) {
	components, err := p.components()
	if err != nil {
		return nil, err
	}
	text, err := notices(components)
	if err != nil {
		return nil, err
	}
	binary, err := p.build()
	if err != nil {
		return nil, err
	}
	built := []file{{path: "flotilla", data: binary, executable: true}, {path: "THIRD-PARTY-NOTICES.txt", data: text}}
	return pack(name, slices.Concat(documents, built))
}

func write(name string, data []byte) error {
	path := filepath.Join(outputDir, name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}
