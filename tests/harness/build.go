package harness

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// builds holds a func() (string, error) for each program and variant.
var builds sync.Map

// Build returns the path of a program of this module, such as "cmd/flotilla",
// which is built once in each run. The overlay maps the paths of source files,
// from the module's root, to the text that replaces them. Without one, the
// program has the race detector if this program does.
func Build(t T, program string, overlay map[string]string) string {
	t.Helper()
	variant := variantOf(overlay)
	once, _ := builds.LoadOrStore(program+" "+variant, sync.OnceValues(func() (string, error) {
		return build(program, variant, overlay)
	}))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("build %s: %v", program, err)
	}
	return path
}

func variantOf(overlay map[string]string) string {
	switch {
	case len(overlay) > 0:
		// Maps are printed in the order of their keys.
		return fmt.Sprintf("overlay-%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", overlay)))
	case raceEnabled():
		return "race"
	default:
		return "plain"
	}
}

// build keeps the binary at a fixed path, so that test packages share one link.
func build(program, variant string, overlay map[string]string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "test", variant)
	lock, err := lockDirectory(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	overlayPath, err := writeOverlay(root, dir, overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(program))
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-w", fmt.Sprintf("-race=%t", variant == "race"),
		"-overlay", overlayPath, "-o", path, "./"+program)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

func lockDirectory(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}

// writeOverlay returns the file to give to go build's -overlay.
func writeOverlay(root, dir string, overlay map[string]string) (string, error) {
	replace := map[string]string{}
	for source, text := range overlay {
		// A name that ended in .go would make a package of dir.
		substitute := filepath.Join(dir, strings.ReplaceAll(source, "/", "-")+".txt")
		if err := os.WriteFile(substitute, []byte(text), 0o600); err != nil {
			return "", err
		}
		replace[filepath.Join(root, source)] = substitute
	}
	encoded, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, encoded, 0o600)
}

// dependOnSources lists the module's directories. go test reuses a result until
// something that the test read has changed, and it cannot see what the compiler
// reads on the test's behalf.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == root {
			return err
		}
		if name := entry.Name(); strings.HasPrefix(name, ".") || name == "bin" || name == "data" || name == "node_modules" {
			return filepath.SkipDir
		}
		return nil
	})
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
