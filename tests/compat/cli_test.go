package compat

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
)

// cli runs the nats command, on each live node in turn. It validates every answer
// against JetStream's JSON schemas.
type cli struct {
	t             *testing.T
	cluster       *harness.Cluster
	program, home string
	calls         int
}

func newCLI(t *testing.T) *cli {
	t.Helper()
	return &cli{t: t, cluster: cluster, program: harness.Tool(t, "nats"), home: t.TempDir()}
}

// command sees neither the user's contexts nor their variables.
func (c *cli) command(ctx context.Context, line string) *exec.Cmd {
	c.calls++
	nodes := c.cluster.Live()
	args := []string{"--server", nodes[c.calls%len(nodes)].URL(), "--timeout", patience.String()}
	cmd := exec.CommandContext(ctx, c.program, append(args, strings.Fields(line)...)...)
	cmd.Env = []string{"HOME=" + c.home, "XDG_CONFIG_HOME=" + c.home, "XDG_DATA_HOME=" + c.home}
	return cmd
}

// run checks that a command succeeds and prints each of want, spacing aside.
func (c *cli) run(line string, want ...string) {
	c.t.Helper()
	c.expect(true, line, want)
}

// fail is run for a command that must fail.
func (c *cli) fail(line string, want ...string) {
	c.t.Helper()
	c.expect(false, line, want)
}

func (c *cli) expect(success bool, line string, want []string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	output, err := c.command(ctx, line).CombinedOutput()
	if (err == nil) != success {
		c.t.Fatalf("nats %s ended with the error %v\n%s", line, err, output)
	}
	words := strings.Join(strings.Fields(string(output)), " ")
	for _, w := range want {
		if !strings.Contains(words, w) {
			c.t.Fatalf("nats %s did not print %q:\n%s", line, w, output)
		}
	}
}

func TestCLIStreamsAndConsumers(t *testing.T) {
	t.Parallel()
	c, name := newCLI(t), uniqueName(t)
	c.run("stream add "+name+" --subjects "+name+".> --replicas 3 --defaults", "was created", "Replicas: 3", "Direct Get: true", "Leader: n")
	c.run("pub --jetstream --count 3 "+name+".a body{{Count}}", "Sequence: 3")
	c.run("stream ls", name)
	c.run("stream ls --names --subject "+name+".a", name)
	c.run("stream info "+name, "Messages: 3", "Last Sequence: 3", "Replica: n")
	c.run("stream report", name+" │ File")
	c.run("stream subjects "+name, name+".a │ 3")
	c.run("stream get "+name+" 2", "body2")
	c.run("stream edit "+name+" --max-msgs 10 --force", "Maximum Messages: 10")

	c.run("consumer add "+name+" worker --pull --defaults", "Pull Mode: true", "Ack Policy: Explicit", "Unprocessed Messages: 3")
	c.run("consumer add "+name+" other --pull --defaults --ack none --deliver last --filter "+name+".a", "Deliver Policy: Last")
	c.run("consumer ls "+name, "worker", "other")
	c.run("consumer next "+name+" worker --count 2", "body1", "body2", "Acknowledged message")
	c.run("consumer info "+name+" worker", "Unprocessed Messages: 1")
	c.run("consumer report "+name, "worker │ Pull")
	c.run("consumer rm " + name + " other --force")
	c.run("account info", "JetStream Account Information", "Streams:")

	c.run("stream rmm " + name + " 2 --force")
	c.run("stream purge "+name+" --force", "Messages: 0", "First Sequence: 4")
	c.run("stream rm " + name + " --force")
	_, err := legacy(t, 0).StreamInfo(name)
	wantError(t, err, nats.ErrStreamNotFound)
}

func TestCLICore(t *testing.T) {
	a := newApp(t)
	c, conn := newCLI(t), a.worker.Conn()
	heard := subscribe(t, conn, a.subject("pub"))
	_, err := conn.Subscribe(a.subject("request"), func(m *nats.Msg) { _ = m.Respond(append([]byte("re:"), m.Data...)) })
	check(t, err)
	awaitInterest(t, conn, a.admin.Conn())
	awaitInterest(t, conn, a.producer.Conn())
	c.run("pub " + a.subject("pub") + " hello -H K:v")
	equal(t, "header", heard.wantBody("hello").Header.Get("K"), "v")
	c.run("request "+a.subject("request")+" question", "re:question")
	c.run("request "+a.subject("nobody")+" question", "No responders")

	var output strings.Builder
	sub := c.command(t.Context(), "sub "+a.subject("sub")+" --count 1")
	sub.Stdout, sub.Stderr = &output, &output
	check(t, sub.Start())
	exited := make(chan error, 1)
	go func() { exited <- sub.Wait() }()
	harness.Await(t, "nats sub to get a message", func() error {
		check(t, conn.Publish(a.subject("sub"), []byte("greetings")))
		return differ(len(exited), 1)
	})
	if err := <-exited; err != nil || !strings.Contains(output.String(), "greetings") {
		t.Fatalf("nats sub: %v\n%s", err, &output)
	}
}
