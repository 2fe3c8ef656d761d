package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/internal/node"
)

// output hands each write to the test.
type output chan string

func (o output) Write(p []byte) (int, error) {
	o <- string(p)
	return len(p), nil
}

func (o output) wantNext(t *testing.T, parts ...string) {
	t.Helper()
	select {
	case got := <-o:
		for _, part := range parts {
			if !strings.Contains(got, part) || strings.Count(got, "\n") != 1 {
				t.Errorf("got %q, want one line with %q", got, part)
			}
		}
	case <-time.After(time.Minute):
		t.Errorf("no line with %q", parts)
	}
}

func (o output) flotilla(run nodeRunner, args ...string) (status int) {
	root := newRootCommand(run)
	root.SetArgs(args)
	root.SetOut(o)
	root.SetErr(o)
	return execute(root)
}

func newOutput() output { return make(output, 100) }

func raise(t *testing.T, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(os.Getpid(), signal); err != nil {
		t.Fatal(err)
	}
}

func TestAFailureIsOneLine(t *testing.T) {
	failing := func(context.Context, *config.Config, <-chan node.Reload, zerolog.Logger) error {
		return errors.Join(errors.New("one"), errors.New("two"))
	}
	for line, want := range map[string]string{
		"serve":                   "one; two",
		"serv":                    `unknown command "serv" for "flotilla"; Did you mean this: cert, dev, serve`,
		"serve --port 1":          `unknown flag: --port; see "flotilla serve --help"`,
		"serve --insecure false":  `unexpected argument "false"`,
		"serve --nats-addr 4222":  `nats_addr (--nats-addr): "4222" is not an address`,
		"dev --nats-port 65536":   `invalid argument "65536" for "--nats-port" flag`,
		"dev --restart-after -1s": "--restart-after cannot be negative",
		"dev --data-dir=":         "--data-dir is empty",
	} {
		out := newOutput()
		if status := out.flotilla(failing, strings.Fields(line)...); status != 1 || len(out) != 1 {
			t.Errorf("%s: status %d after %d writes", line, status, len(out))
		}
		out.wantNext(t, "flotilla: "+want)
	}
}

func TestVersion(t *testing.T) {
	for _, arg := range []string{"version", "--version"} {
		root := newRootCommand(nil)
		var out strings.Builder
		root.SetOut(&out)
		root.SetArgs([]string{arg})
		if status := execute(root); status != 0 || out.String() != version()+"\n" {
			t.Errorf("%s: status %d, printed %q", arg, status, out.String())
		}
	}
}

func TestAStopSignalExitsZero(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		status := newOutput().flotilla(func(ctx context.Context, _ *config.Config, _ <-chan node.Reload, _ zerolog.Logger) error {
			raise(t, signal)
			<-ctx.Done()
			return fmt.Errorf("still starting: %w", ctx.Err())
		}, "serve")
		if status != 0 {
			t.Errorf("%v: status %d", signal, status)
		}
	}
}

func TestHangupReloadsTheLogLevel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "flotilla.yaml")
	save := func(yaml string) {
		if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("name: a")
	t.Setenv("FLOTILLA_NAEM", "a")
	out := newOutput()
	status := out.flotilla(func(ctx context.Context, _ *config.Config, reloads <-chan node.Reload, logger zerolog.Logger) error {
		go func() {
			for {
				select {
				case r := <-reloads:
					r.Done(map[string]error{"refused": errors.New("the node cannot")}[r.Config.Name])
				case <-ctx.Done():
					return
				}
			}
		}()
		out.wantNext(t, "FLOTILLA_NAEM is not a setting")
		for _, step := range []struct {
			yaml  string
			says  []string
			debug bool
		}{
			{"name: a\nlog_level: debug", []string{`"level":"info"`, `"reloaded"`}, true},
			{"name: a\nlog_level: loud", []string{"reload failed", "line 2"}, true},
			{"name: refused\nlog_level: error", []string{"reload failed", "the node cannot"}, true},
			{"name: b\nlog_level: error", []string{`"level":"warn"`, `"settings":["name"]`, "need a restart"}, false},
		} {
			save(step.yaml)
			raise(t, syscall.SIGHUP)
			out.wantNext(t, step.says...)
			if got := logger.Debug().Enabled(); got != step.debug {
				t.Errorf("after %q, debug is %v", step.yaml, got)
			}
		}
		return nil
	}, "serve", "-c", path)
	if status != 0 {
		t.Errorf("status %d", status)
	}
}
