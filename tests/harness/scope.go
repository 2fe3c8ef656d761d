package harness

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
)

// T owns what the harness starts, and hears of its failures. A *testing.T is
// one; Run makes one for code that has none.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Outcome is how a call of Run ended.
type Outcome int

// The outcomes.
const (
	Passed Outcome = iota
	Skipped
	Failed
)

// Run calls body with a T that writes to standard error, and then runs that
// T's cleanups. It is for TestMain and for programs.
func Run(body func(T)) Outcome { return run(os.Stderr, body) }

func run(log io.Writer, body func(T)) Outcome {
	s := &scope{log: log}
	runExitable(func() { body(s) })
	for cleanup := s.popCleanup(); cleanup != nil; cleanup = s.popCleanup() {
		runExitable(cleanup)
	}
	return s.result()
}

// runExitable gives f a goroutine for Fatalf and Skipf to end.
func runExitable(f func()) {
	var done sync.WaitGroup
	done.Go(f)
	done.Wait()
}

type scope struct {
	log      io.Writer
	mu       sync.Mutex
	outcome  Outcome
	cleanups []func()
}

func (s *scope) Helper() {}

func (s *scope) Logf(format string, args ...any) {
	fmt.Fprintf(s.log, format+"\n", args...)
}

func (s *scope) Errorf(format string, args ...any) {
	s.Logf(format, args...)
	s.worsen(Failed)
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *scope) Skipf(format string, args ...any) {
	s.Logf(format, args...)
	s.worsen(Skipped)
	runtime.Goexit()
}

func (s *scope) Failed() bool { return s.result() == Failed }

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) popCleanup() (f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.cleanups) - 1; last >= 0 {
		f, s.cleanups = s.cleanups[last], s.cleanups[:last]
	}
	return f
}

func (s *scope) worsen(to Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcome = max(s.outcome, to)
}

func (s *scope) result() Outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outcome
}

// TempDir returns a new directory that is removed when t ends.
func TempDir(t T) string {
	t.Helper()
	return tempDirIn(t, "")
}

func tempDirIn(t T, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "flotilla-test-")
	if err != nil {
		t.Fatalf("make a temporary directory: %v", err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Errorf("remove the temporary directory: %v", err)
		}
	})
	return dir
}
