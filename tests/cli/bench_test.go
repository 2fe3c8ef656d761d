package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

type benchReport struct {
	Protocol, Workload                     string
	Clients, Streams, Size, Rate, Messages int
	Seconds                                float64
	PerSecond                              float64            `json:"messages_per_second"`
	Latency                                map[string]float64 `json:"latency_ms"`
}

var benchPrefix = regexp.MustCompile(`bench-[a-z0-9]+`)

func benchURLs() map[string]string {
	return map[string]string{"nats": cluster.URL(), "queue": cluster.QueueURL(), "sqs": cluster.Nodes[0].SQSURL() + "," + cluster.Nodes[1].SQSAddr}
}

// wantRemoved looks for the streams that a run's notes name.
func wantRemoved(t *testing.T, notes string) {
	t.Helper()
	if prefix, listed := benchPrefix.FindString(notes), succeeds(t, "stream ls"); strings.Contains(listed, prefix) {
		t.Errorf("a run that said:\n%sleft:\n%s", notes, listed)
	}
}

func bench(t *testing.T, line string) (r benchReport) {
	t.Helper()
	status, stdout, stderr := run(t, "bench "+line+" --json")
	if err := json.Unmarshal([]byte(stdout), &r); status != 0 || err != nil || r.Messages == 0 || r.PerSecond != float64(r.Messages)/r.Seconds {
		t.Fatalf("%s: status %d, and:\n%s%s", line, status, stdout, stderr)
	}
	wantRemoved(t, stderr)
	return r
}

func TestBenchMeasuresEachProtocol(t *testing.T) {
	t.Parallel()
	addStream(t, "bench-of-a-user", "")
	for protocol, url := range benchURLs() {
		r := bench(t, "publish "+url+" --duration 20ms --size 100")
		if l := r.Latency; r.Protocol != protocol || r.Workload != "pipelined" || r.Size != 100 ||
			l["p50"] <= 0 || l["p99"] < l["p50"] || l["p99_9"] < l["p99"] || l["max"] < l["p99_9"] {
			t.Errorf("pipelined over %s: %+v", protocol, r)
		}
		if r = bench(t, "publish "+url+" --wait --clients 3 --streams 2 --rate 200 --duration 100ms"); r.Workload != "waiting" || r.Messages != 20 || r.Seconds < 0.1 {
			t.Errorf("at a fixed rate over %s: %+v", protocol, r)
		}
		if protocol == "sqs" {
			url += " --batch 10"
		}
		if r = bench(t, "consume "+url+" --messages 300 --clients 3"); r.Workload != "consume" || r.Messages != 300 || r.Latency != nil {
			t.Errorf("consuming over %s: %+v", protocol, r)
		}
	}
	succeeds(t, "stream info bench-of-a-user", "Messages: 0")
}

func TestBenchMeasuresNATSServer(t *testing.T) {
	t.Parallel()
	url := harness.Start(t, harness.Options{InMemory: true, System: harness.NATS, Size: 1}).URL()
	succeeds(t, "bench publish "+url+" --replicas 1 --rate 100 --duration 50ms", "Confirmed: 5 messages", "p99.9")
	succeeds(t, "bench consume "+url+" --replicas 1 --messages 100 --clients 2", "Confirmed: 100 messages")
	fails(t, "bench publish "+url, "replicas > 1 not supported")
}

func TestBenchClearsUpAfterCtrlC(t *testing.T) {
	t.Parallel()
	for protocol, url := range benchURLs() {
		cmd := exec.CommandContext(t.Context(), binary, arguments("bench publish "+url+" --streams 2 --rate 2000 --duration 1m")...)
		cmd.Env = []string{promptExit}
		pipe, err := cmd.StderrPipe()
		if err := errors.Join(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		var notes strings.Builder
		for lines := bufio.NewScanner(io.TeeReader(pipe, &notes)); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "Publishing") {
				if err := cmd.Process.Signal(os.Interrupt); err != nil {
					t.Error(err)
				}
			}
		}
		if cmd.Wait() == nil || !strings.HasSuffix(notes.String(), "flotilla: interrupted\n") {
			t.Errorf("over %s it said:\n%s", protocol, &notes)
		}
		wantRemoved(t, notes.String())
	}
}

func TestBenchLogsInOverTLS(t *testing.T) {
	t.Parallel()
	own := harness.Start(t, harness.Options{InMemory: true, Size: 1, TLS: true, Closed: true})
	node := own.Nodes[0]
	nobody := shell{t, []string{promptExit, "FLOTILLA_SERVER=" + node.HTTPAddr, "FLOTILLA_CA_FILE=" + own.Authority.File}}
	root := nobody.with("FLOTILLA_TOKEN=" + own.Token)
	var keys admin.Credentials
	if err := json.Unmarshal([]byte(root.succeeds("tenant create shop --json")), &keys); err != nil {
		t.Fatal(err)
	}
	const consume = "bench consume --messages 5 "
	root.succeeds(consume+node.URL()+" --replicas 1", "5 messages")
	root.succeeds(consume+"melons://"+node.QueueAddr+" --replicas 1", "5 messages")
	nobody.with("AWS_ACCESS_KEY_ID="+keys.AccessKey, "AWS_SECRET_ACCESS_KEY="+keys.SecretKey).succeeds(consume+node.SQSURL(), "5 messages")

	nobody.fails(consume+node.URL(), "Authorization Violation")
	nobody.fails(consume+"melons://"+node.QueueAddr, "FLOTILLA_TOKEN")
	nobody.fails(consume+node.SQSURL(), "MissingAuthenticationToken")
	nobody.with("AWS_ACCESS_KEY_ID=alone").fails(consume+node.SQSURL(), "set both")
	root.fails(consume+"melon://"+node.QueueAddr, "must start with melons://")
}

func TestBenchRefusesBadInput(t *testing.T) {
	t.Parallel()
	node := cluster.Nodes[0]
	nats, sqs := "publish "+node.URL(), "publish "+node.SQSURL()
	for line, because := range map[string]string{
		"publish":                                 "missing URL",
		"publish " + node.NATSAddr:                "must start with nats://",
		"publish nats://":                         "not a URL with a host",
		"publish nats://a:b@" + node.NATSAddr:     "cannot hold credentials",
		"publish " + node.HTTPURL():               "not that of an SQS endpoint",
		"consume " + node.URL() + " --messages 0": "--messages must",
		nats + "," + node.SQSURL():                "mix nats:// and http://",
		nats + " --duration 0s":                   "--duration must",
		nats + " --rate 0":                        "--rate must",
		nats + " --size 0":                        "--size must",
		nats + " --size 8MB":                      "messages of at most",
		nats + " --streams 0":                     "--streams must",
		nats + " --streams 3 --clients 2":         "one for each stream",
		nats + " --replicas 0":                    "--replicas must",
		nats + " --batch 2":                       "only for SQS",
		nats + " --tenant other":                  "tenant of their credentials",
		sqs + " --batch 11":                       "--batch must",
		sqs + " --replicas 1":                     "not for SQS",
	} {
		fails(t, "bench "+line, because)
	}
	status, _, notes := run(t, "bench "+sqs+" --size 2MB")
	if status != 1 || !strings.Contains(notes, "SendMessage") {
		t.Errorf("a message too large for SQS: status %d, and:\n%s", status, notes)
	}
	wantRemoved(t, notes)
}
