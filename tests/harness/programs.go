package harness

import (
	"errors"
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

// binaryVariable names a flotilla binary to use instead of building one.
const binaryVariable = "TEST_FLOTILLA_BINARY"

// Tool returns the path of an outside program, from .tools or else PATH.
// Without it t is skipped, or failed when CI is set.
func Tool(t T, name string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, candidate := range []string{filepath.Join(root, ".tools", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing := name + " is in neither .tools nor PATH; `make tools` installs it"
	if os.Getenv("CI") != "" {
		t.Fatalf("%s", missing)
	}
	// A skip's own message is shown only with -v.
	fmt.Fprintln(os.Stderr, "SKIPPED:", missing)
	t.Skipf("%s", missing)
	return ""
}

// Binary returns the path of flotilla, which is built once in each run, with
// the race detector if this program has it.
func Binary(t T) string {
	t.Helper()
	path, err := buildOnce()
	if err != nil {
		t.Fatalf("build flotilla: %v", err)
	}
	return path
}

var buildOnce = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(binaryVariable); path != "" {
		return filepath.Abs(path)
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	return build(root)
})

// build keeps the binary at a fixed path, so that test packages share one link.
func build(root string) (string, error) {
	variant, args := "plain", []string{"build", "-buildvcs=false"}
	if raceEnabled() {
		variant, args = "race", append(args, "-race")
	}
	dir := filepath.Join(root, "bin", "test", variant)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	path := filepath.Join(dir, "flotilla")
	cmd := exec.Command("go", append(args, "-o", path, "./cmd/flotilla")...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

// dependOnSources lists the module's directories. go test reuses a result until
// something that the test read has changed, and it cannot see what the compiler
// reads on the test's behalf.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == root {
			return err
		}
		if name := entry.Name(); strings.HasPrefix(name, ".") || name == "bin" || name == "data" {
			return filepath.SkipDir
		}
		return nil
	})
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func moduleRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is not inside a checkout of Flotilla")
		}
		dir = parent
	}
}
