package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// debianAWS needs nothing from HOME, as another on PATH may.
const debianAWS = "/usr/bin/aws"

// pauses stand for the time that a person takes to reach a section, where the cluster needs it.
var pauses = map[string]string{
	"docs/nats.md#redriving": "until flotilla dlq peek DEAD | grep -q terminated; do sleep 0.1; done\n",
}

// reader is someone who follows the manual, with flotilla dev running.
type reader struct {
	ports *strings.Replacer // from the manual's to the cluster's
	env   []string
}

func startDev(t *testing.T) reader {
	t.Helper()
	listeners := []struct {
		flag string
		port int
	}{{"--nats-port", 4222}, {"--queue-port", 5672}, {"--sqs-port", 9324}, {"--http-port", 9090}, {"--cluster-port", 6222}}
	const nodes = 3
	free := harness.ReservePorts(t, nodes*len(listeners))
	args, pairs := []string{"dev"}, []string{}
	for _, l := range listeners {
		args = append(args, l.flag, strconv.Itoa(free))
		for i := range nodes {
			pairs = append(pairs, fmt.Sprint(":", l.port+i), fmt.Sprint(":", free))
			free++
		}
	}
	dev := harness.Spawn(t, harness.Command{Name: "flotilla dev", Path: harness.Binary(t), Args: args, Dir: harness.TempDir(t)})
	dev.AwaitLog("Ctrl-C")
	t.Cleanup(dev.Stop)

	ports := strings.NewReplacer(pairs...)
	return reader{ports, []string{
		// The manual relies on the default addresses of these two programs.
		ports.Replace("NATS_URL=127.0.0.1:4222"), ports.Replace("FLOTILLA_SERVER=127.0.0.1:9090"),
		"NATS_TIMEOUT=" + harness.Patience.String(), "AWS_EC2_METADATA_DISABLED=true", "LC_ALL=C.UTF-8", "GORACE=atexit_sleep_ms=0",
	}}
}

// run has sh run a script in dir, and wants each text in what it prints, in that order.
func (r reader) run(t *testing.T, dir, script string, programs []string, want ...string) {
	t.Helper()
	bin := harness.TempDir(t)
	mustWork(t, os.Symlink(harness.Binary(t), filepath.Join(bin, "flotilla")))
	for _, name := range programs {
		mustWork(t, os.Symlink(harness.Tool(t, name), filepath.Join(bin, filepath.Base(name))))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-ec", r.ports.Replace(script))
	cmd.Dir, cmd.WaitDelay = dir, harness.Patience
	cmd.Env = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + harness.TempDir(t)}, r.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\nfailed with %v, and printed:\n%s", script, err, out)
	}
	if strings.Contains(string(out), `{"error":`) { // curl succeeds whatever the status
		t.Fatalf("%s\nwas refused:\n%s", script, out)
	}
	rest := strings.Join(strings.Fields(string(out)), " ")
	for _, text := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("%s\ndid not print %q in its turn:\n%s", script, text, out)
		}
	}
}

func mustWork(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestQuickStarts(t *testing.T) {
	r := startDev(t)
	for _, c := range []struct {
		sections []string // each goes on from the one before
		programs []string
		want     []string
	}{
		{
			[]string{"README.md#try-it", "docs/nats.md#delayed-delivery", "docs/nats.md#dead-letters", "docs/nats.md#redriving", "docs/nats.md#order-by-key"},
			[]string{"nats", "curl"},
			[]string{
				"ORDERS Sequence: 1", "subj: orders.new", "hello Acknowledged message", `"queue":"jobs"`, `"message":"hello"`,
				"ORDERS Sequence: 2", "flotilla.dead_letter: dead", "terminated", "Redrove 1 letter", "flotilla.order_by: header:Customer",
			},
		},
		{[]string{"README.md#a-real-cluster"}, nil, []string{"settings of 3 nodes", "flotilla serve -c /etc/flotilla/c/flotilla.yaml"}},
		{[]string{"docs/cli.md#quick-start"}, nil, []string{"Stored as #1 in EVENTS", `events.signup {"id":7}`, "Messages: 1", "Replicas: 3", "Meta leader:"}},
		{[]string{"docs/queues.md#quick-start"}, []string{"curl"}, []string{`"queue":"emails"`, `"success":true`, `"message":"welcome"`}},
		{[]string{"docs/http-api.md#quick-start"}, []string{"curl"}, []string{`"name":"INVOICES"`, `"seq":1`, `"name":"worker"`, `"body":"aGVsbG8="`}},
		{[]string{"docs/sqs.md#quick-start"}, []string{debianAWS}, []string{`/000000000000/tasks"`, `"MessageId"`, `"Body": "hello"`}},
	} {
		t.Run(c.sections[0], func(t *testing.T) {
			var script strings.Builder
			for _, section := range c.sections {
				script.WriteString(pauses[section] + strings.Join(blocksAt(t, section), ""))
			}
			r.run(t, harness.TempDir(t), script.String(), c.programs, c.want...)
		})
	}
	t.Run("the Node.js SDK", r.runNodePrograms)
}

func (r reader) runNodePrograms(t *testing.T) {
	sdk, err := filepath.Abs(filepath.Join(root, "client/node"))
	mustWork(t, err)
	compiler := filepath.Join(sdk, "node_modules/typescript/bin/tsc")
	if _, err := os.Stat(compiler); err != nil {
		harness.Missing(t, "TypeScript is not installed; `make tools` installs it")
	}
	dir, node := harness.TempDir(t), []string{"node"}
	const installed = "node_modules/@flotillamq/client"
	r.run(t, dir, fmt.Sprintf("node %q -p %q --noCheck --outDir %s/dist && cp %[2]q/package.json %[3]s", compiler, sdk, installed), node)
	for section, want := range map[string]string{
		"docs/sdk-node.md#quick-start":              "one melon",
		"client/node/README.md#flotilla-for-nodejs": "hello",
	} {
		program := r.ports.Replace(blocksAt(t, section)[0])
		mustWork(t, os.WriteFile(filepath.Join(dir, "main.mjs"), []byte(program), 0o600))
		r.run(t, dir, "node main.mjs", node, want)
	}
}
