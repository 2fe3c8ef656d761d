package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// forking keeps a new child from inheriting, until its exec, a socket that is
// only probing a port.
var forking sync.Mutex

// Command is a program to run in the background.
type Command struct {
	Name string // for messages
	Path string
	Args []string
	Env  []string // added to ours, from which FLOTILLA_* is removed
	Dir  string   // its working directory, which also gets its log
}

// Process is a running program, or one that has ended.
type Process struct {
	t       T
	name    string
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	frozen  atomic.Bool
	doomed  atomic.Bool // its exit is expected
}

// Spawn starts a program. When t ends the program is killed and its log is
// searched for crashes; the log's tail is printed if t has failed.
func Spawn(t T, c Command) *Process {
	t.Helper()
	p := spawn(t, c)
	t.Cleanup(func() { finish(t, []*Process{p}) })
	return p
}

func spawn(t T, c Command) *Process {
	t.Helper()
	log, err := os.CreateTemp(c.Dir, "*.log")
	if err != nil {
		t.Fatalf("create the log of %s: %v", c.Name, err)
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Env = c.Dir, append(baseEnvironment(), c.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()
	p := &Process{t: t, name: c.Name, cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		t.Fatalf("start %s: %v", c.Name, err)
	}
	return p
}

func baseEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FLOTILLA_") })
	// The race detector otherwise sleeps for a second at every exit.
	return append(env, "GORACE=atexit_sleep_ms=0")
}

func (p *Process) run(started chan<- error) {
	// The parent whose death kills the child is this thread, not this program.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	forking.Lock()
	err := p.cmd.Start()
	forking.Unlock()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // ProcessState has the outcome
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Responsive reports whether the process is neither frozen nor told to end.
func (p *Process) Responsive() bool { return !p.doomed.Load() && !p.frozen.Load() }

// Kill sends SIGKILL, and waits for the process to end.
func (p *Process) Kill() {
	p.t.Helper()
	p.doom(syscall.SIGKILL)
	p.Wait()
}

// Stop sends SIGTERM, and fails unless the process exits with status 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.doom(syscall.SIGTERM)
	if p.Wait() != 0 {
		p.t.Fatalf("%s answered SIGTERM with %v, want exit status 0", p.name, p.cmd.ProcessState)
	}
}

// Wait waits for the process to end, and returns its exit status, which is -1
// if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	p.doomed.Store(true)
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.signal(syscall.SIGQUIT) // a Go program then logs where it is stuck
		select {
		case <-p.exited:
		case <-time.After(Patience):
		}
		p.t.Fatalf("%s did not exit within %v:\n%s", p.name, Patience, p.Log())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Freeze sends SIGSTOP, and returns once every thread has stopped.
func (p *Process) Freeze() {
	p.t.Helper()
	if p.frozen.Swap(true) {
		return
	}
	p.signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.PID(), &status, syscall.WUNTRACED, nil)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(p.PID(), &status, syscall.WUNTRACED, nil)
	}
	if err != nil || status.Exited() || status.Signaled() {
		p.t.Fatalf("%s ended before it could be frozen (status %#x, error %v)", p.name, status, err)
	}
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() {
	p.t.Helper()
	p.signal(syscall.SIGCONT)
	p.frozen.Store(false)
}

// doom sends a signal that ends the process.
func (p *Process) doom(sig syscall.Signal) {
	p.t.Helper()
	if expected := p.doomed.Swap(true); !expected && p.Exited() {
		p.t.Errorf("%v", p.unaskedExit())
	}
	p.signal(sig)
}

func (p *Process) unaskedExit() error {
	return fmt.Errorf("%s ended by itself: %v", p.name, p.cmd.ProcessState)
}

func (p *Process) signal(sig syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("send %v to %s: %v", sig, p.name, err)
	}
}

// Log returns all that the process has written to standard output and error.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		p.t.Errorf("read the log of %s: %v", p.name, err)
	}
	return string(log)
}

// AwaitLog waits until the log holds text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Await(p.t, fmt.Sprintf("%s to log %q", p.name, text), func() error {
		exited := p.Exited()
		switch {
		case strings.Contains(p.Log(), text):
			return nil
		case exited:
			return hopelessError{fmt.Errorf("it ended: %v", p.cmd.ProcessState)}
		default:
			return errors.New("it has not")
		}
	})
}

const (
	tailLines  = 40
	crashLines = 120
)

// crashReport matches the start of what the Go runtime and net/http write.
var crashReport = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |http: panic serving`)

// CheckLog fails t if a program's log reports a crash or a data race.
func CheckLog(t T, name, log string) {
	t.Helper()
	if at := crashReport.FindStringIndex(log); at != nil {
		lines := strings.Split(log[at[0]:], "\n")
		t.Errorf("%s crashed or raced:\n%s", name, strings.Join(lines[:min(len(lines), crashLines)], "\n"))
	}
}

// finish ends processes together, so that none logs the end of another.
func finish(t T, processes []*Process) {
	t.Helper()
	killAll(processes)
	for _, p := range processes {
		CheckLog(t, p.name, p.Log())
	}
	if !t.Failed() {
		return
	}
	for _, p := range processes {
		lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
		tail := lines[max(0, len(lines)-tailLines):]
		t.Logf("the log of %s (pid %d) ends:\n%s", p.name, p.PID(), strings.Join(tail, "\n"))
	}
}

func killAll(processes []*Process) {
	for _, p := range processes {
		p.doom(syscall.SIGKILL)
	}
	for _, p := range processes {
		p.Wait()
	}
}
