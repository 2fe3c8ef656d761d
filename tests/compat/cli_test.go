package compat

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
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

// exit is how a command in the background ended.
type exit struct {
	output []byte
	err    error
}

func (c *cli) start(line string) <-chan exit {
	cmd, exited := c.command(c.t.Context(), line), make(chan exit, 1)
	go func() {
		output, err := cmd.CombinedOutput()
		exited <- exit{output, err}
	}()
	return exited
}

func (e exit) want(t *testing.T, text string) {
	t.Helper()
	if e.err != nil || !bytes.Contains(e.output, []byte(text)) {
		t.Fatalf("nats ended with the error %v, and should have printed %q:\n%s", e.err, text, e.output)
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

	exited := c.start("sub " + a.subject("sub") + " --count 1")
	harness.Await(t, "nats sub to get a message", func() error {
		check(t, conn.Publish(a.subject("sub"), []byte("greetings")))
		return differ(len(exited), 1)
	})
	(<-exited).want(t, "greetings")
}

func TestCLIKeyValue(t *testing.T) {
	t.Parallel()
	c, name := newCLI(t), uniqueName(t)
	c.run("kv add "+name+" --history 5 --replicas 3 --marker-ttl 1m", "History Kept: 5", "Per-Key TTL Supported: true")
	afterCreate()
	c.run("kv create " + name + " colour red")
	c.run("kv update " + name + " colour green 1")
	c.fail("kv update "+name+" colour blue 1", "wrong last sequence: 2")
	c.run("kv put " + name + " size large")
	c.run("kv get "+name+" colour", "revision: 2", "green")
	c.run("kv history "+name+" colour", "red", "green")
	c.run("kv ls "+name, "colour", "size")
	c.run("kv del " + name + " size --force")
	c.run("kv purge " + name + " colour --force")
	c.run("kv compact " + name + " --force")
	c.run("kv ls", name)
	c.run("kv del " + name + " --force")
}

func TestCLIObjects(t *testing.T) {
	t.Parallel()
	c, name, dir := newCLI(t), uniqueName(t), t.TempDir()
	content, in, out := drive.Noise(3, 1<<20), filepath.Join(dir, "in"), filepath.Join(dir, "out")
	check(t, os.WriteFile(in, content, 0o600))
	c.run("object add "+name+" --replicas 3", "Replicas: 3")
	afterCreate()
	c.run("object put "+name+" "+in+" --name file --no-progress", "Chunks: 8")
	afterCreate()
	c.run("object ls "+name, "file │ 1.0 MiB")
	c.run("object get " + name + " file --no-progress --output " + out)
	got, err := os.ReadFile(out)
	check(t, err)
	equal(t, "the content is the same", bytes.Equal(got, content), true)
	c.run("object seal "+name+" --force", "Sealed: true")
	c.run("object del " + name + " --force")
}

func TestCLIBench(t *testing.T) {
	t.Parallel()
	c, name := newCLI(t), uniqueName(t)
	bench := func(mode, flags string) {
		t.Helper()
		c.run("bench "+mode+" --msgs 200 --no-progress "+flags, "msgs/sec")
	}
	stream, bucket := "--stream "+name, "--bucket "+name
	exited := c.start("bench sub " + name + ".core --msgs 200 --no-progress")
	harness.Await(t, "nats bench sub to get its messages", func() error {
		bench("pub "+name+".core", "")
		return differ(len(exited), 1)
	})
	(<-exited).want(t, "msgs/sec")

	bench("js pub sync "+name, stream+" --create --replicas 3 --maxbytes 16MB")
	for _, mode := range []string{"async", "atomic"} {
		bench("js pub "+mode+" "+name, stream)
	}
	for _, mode := range []string{"ordered", "consume", "fetch", "get sync", "get batch"} {
		bench("js "+mode, stream)
	}
	c.run("kv add " + name + " --replicas 3")
	afterCreate()
	bench("kv put", bucket+" --replicas 3 --maxbytes 16MB")
	bench("kv get", bucket)
}

func TestCLISubscribesToAStream(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("first", "second")
	c := newCLI(t)
	c.run("sub --stream "+a.name+" --all --count 2", "first", "second")
	c.run("consumer add "+a.name+" push --target to."+a.name+" --flow-control --heartbeat 1s --defaults", "Delivery Subject: to."+a.name, "Flow Control: true")
	c.run("sub to."+a.name+" --ack --count 2", "first", "second")
}
