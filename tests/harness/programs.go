package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// binaryVariable names a flotilla binary to use instead of building one.
const binaryVariable = "TEST_FLOTILLA_BINARY"

// Tool returns the path of an outside program, from .tools or else PATH.
// Without it t is skipped, or failed when CI is set.
func Tool(t T, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(t), ".tools", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name+" is in neither .tools nor PATH; `make tools` or .ci/run installs it")
	return ""
}

// Missing ends a test that lacks something: t is skipped, or failed when CI is set.
func Missing(t T, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s", what)
	}
	// A skip's own message is shown only with -v.
	fmt.Fprintln(os.Stderr, "SKIPPED:", what)
	t.Skipf("%s", what)
}

// Binary returns the path of flotilla, as Build makes it.
func Binary(t T) string {
	t.Helper()
	given := os.Getenv(binaryVariable)
	if given == "" {
		return Build(t, "cmd/flotilla", nil)
	}
	path, err := filepath.Abs(given)
	if err != nil {
		t.Fatalf("%s: %v", binaryVariable, err)
	}
	return path
}

// Source returns the text of a file, given its path from the module's root.
func Source(t T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), path))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(text)
}

// Root returns the directory of the checkout.
func Root(t T) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return root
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
