package sqs

import (
	"context"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// Debian's programs are named in full, as newer ones on PATH would speak JSON.
const (
	debianPython = "/usr/bin/python3"
	debianBoto3  = "/usr/lib/python3/dist-packages/boto3"
	debianCLI    = "/usr/bin/aws"
)

// needs ends the test unless the file exists.
func needs(t *testing.T, path, remedy string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		harness.Missing(t, path+" is missing; "+remedy)
	}
}

// run returns a program's output. Its environment is made from nothing, so that it has no
// proxy, profile or credentials of the machine's.
func run(t *testing.T, who account, env []string, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LC_ALL=C.UTF-8",
		"AWS_ACCESS_KEY_ID=" + who.Key, "AWS_SECRET_ACCESS_KEY=" + who.Secret, "AWS_REGION=" + region, "AWS_DEFAULT_REGION=" + region,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"BOTO_CONFIG=" + os.DevNull, "AWS_PAGER=",
	}, env...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &complaints)
	}
	return string(out)
}

func TestBoto3(t *testing.T) {
	t.Parallel()
	needs(t, debianBoto3, "install Debian's python3-boto3")
	who := newTenant(t, cluster.Nodes[0])
	run(t, who, nil, debianPython, "testdata/actions.py", cluster.Nodes[1].SQSURL(), who.ID)
}

func TestTheAWSCLI(t *testing.T) {
	t.Parallel()
	needs(t, debianCLI, "install Debian's awscli")
	url, who := cluster.Nodes[2].SQSURL(), newTenant(t, cluster.Nodes[0])
	q := connect(t, url, who).create()
	cli := func(args ...string) string {
		return run(t, who, nil, debianCLI, append([]string{"--endpoint-url", url, "--output", "text", "sqs"}, args...)...)
	}
	id := cli("send-message", "--queue-url", *q.url, "--message-body", hostile, "--query", "MessageId")
	m := q.expect(hostile)[0]
	equal(t, "id", id, *m.MessageId+"\n")
	q.hide(0, m)
	equal(t, "body", cli("receive-message", "--queue-url", *q.url, "--query", "Messages[0].Body"), hostile+"\n")
}

// https://github.com/poundifdef/smoothmq/issues/32
func TestAJavaScriptWorkerRetriesATask(t *testing.T) {
	t.Parallel()
	node := harness.Tool(t, "node")
	needs(t, "js/node_modules/sqs-consumer", "`make tools` installs it")
	who, proxy := newTenant(t, cluster.Nodes[0]), proxyTo(t, cluster.Nodes[1])
	proxy.StartTLS()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{cluster.Nodes[0].SQSURL(), proxy.URL} {
		run(t, who, []string{"NODE_EXTRA_CA_CERTS=" + authority}, node, "js/worker.js", url, uniqueName(t))
	}
}
