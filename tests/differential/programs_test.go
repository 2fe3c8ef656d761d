package differential

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// cli is the nats command, which checks every answer against JetStream's JSON schemas.
type cli struct {
	side          *side
	program, home string
}

func compareCLI(t *testing.T, scenario func(*side, cli)) {
	program := harness.Tool(t, "nats")
	compare(t, func(s *side) { scenario(s, cli{s, program, s.t.TempDir()}) })
}

// output runs a command, which sees neither the user's contexts nor their variables.
func (c cli) output(line string) ([]byte, error) {
	s := c.side
	ctx, cancel := context.WithTimeout(s.t.Context(), *patience)
	defer cancel()
	args := append([]string{"--server", s.conn.ConnectedUrl(), "--timeout", patience.String()}, strings.Fields(s.expand(line))...)
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Dir, cmd.Env = c.home, []string{"HOME=" + c.home, "XDG_CONFIG_HOME=" + c.home, "XDG_DATA_HOME=" + c.home}
	return cmd.CombinedOutput()
}

// do runs a command that must succeed, and whose output is for people.
func (c cli) do(line string) {
	c.side.t.Helper()
	if output, err := c.output(line); err != nil {
		c.side.check(fmt.Errorf("nats %s: %w\n%s", line, err, output))
	}
	c.side.settle()
}

// show records the output of a command that changes nothing.
func (c cli) show(line string) {
	c.side.look("nats "+line, func() any {
		output, err := c.output(line)
		if json.Valid(output) {
			return json.RawMessage(output)
		}
		return map[string]any{"output": string(output), "failed": err != nil}
	})
}

func TestCLIStreams(t *testing.T) {
	compareCLI(t, func(s *side, c cli) {
		s.replicas = 3
		c.do("stream add ~ --subjects ~.> --replicas 3 --compression s2 --allow-msg-ttl --allow-batch --defaults")
		c.do("pub --jetstream --count 3 ~.a body{{Count}}")
		s.converge()
		c.do("stream edit ~ --max-msgs 10 --force")
		c.do("consumer add ~ worker --pull --defaults")
		c.do("consumer add ~ pushed --target ~push --heartbeat 5s --flow-control --defaults")
		c.do("consumer next ~ worker --ack")
		s.awaitField("CONSUMER.INFO.~.worker", "ack_floor.stream_seq", 1)
		c.show("consumer info ~ worker --json")
		c.do("consumer pause ~ worker 1h --force")
		c.do("consumer resume ~ worker --force")
		c.show("consumer ls ~ --names")
		c.do("stream purge ~ --keep 2 --force")
		c.show("stream info ~ --json")
		c.show("stream get ~ 2 --json")
		c.show("stream info ~absent")
	})
}

func TestCLIStores(t *testing.T) {
	compareCLI(t, func(s *side, c cli) {
		c.do("kv add ~ --history 2 --marker-ttl 1h")
		c.do("kv put ~ a one")
		c.do("kv update ~ a two 1")
		c.do("kv create ~ b three --ttl 1h")
		c.show("kv create ~ a again")
		c.show("kv get ~ a --raw")
		c.do("kv del ~ a --force")
		c.show("kv ls ~")
		s.contents("KV_~")

		s.check(os.WriteFile(filepath.Join(c.home, "file"), []byte(blob), 0o600))
		c.do("object add ~")
		c.do("object put ~ file --no-progress")
		c.do("object get ~ file --output copy --no-progress")
		copied, err := os.ReadFile(filepath.Join(c.home, "copy"))
		s.outcome("the copy is whole", string(copied) == blob, err)
		c.show("object ls ~ --names")
	})
}

// TestNatsJS runs each flow of natsjs/flows.js, which prints a line of JSON for each step.
func TestNatsJS(t *testing.T) {
	t.Parallel()
	node, err := exec.LookPath("node")
	if err != nil {
		harness.Missing(t, "the tests with nats.js need Node.js")
	}
	if _, err := os.Stat("natsjs/node_modules/@nats-io"); err != nil {
		harness.Missing(t, "nats.js is not installed; `make tools` installs it")
	}
	for _, flow := range []string{"streams", "consumers", "kv", "objects"} {
		t.Run(flow, func(t *testing.T) {
			compare(t, func(s *side) {
				ctx, cancel := context.WithTimeout(s.t.Context(), *patience)
				defer cancel()
				cmd := exec.CommandContext(ctx, node, "natsjs/flows.js", flow, s.name, s.URL(), fmt.Sprint(s.lags))
				var complaints bytes.Buffer
				cmd.Stderr = &complaints
				output, err := cmd.Output()
				s.noteLines(output)
				if err != nil {
					s.check(fmt.Errorf("%w\n%s", err, &complaints))
				}
			})
		})
	}
}

func (s *side) noteLines(output []byte) {
	for line := range bytes.Lines(output) {
		var seen struct {
			Step   string
			Answer json.RawMessage
		}
		s.check(json.Unmarshal(line, &seen))
		s.note(seen.Step, seen.Answer)
	}
}
