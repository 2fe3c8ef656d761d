package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

// shell runs commands with its variables, and a password on standard input.
type shell struct {
	t   *testing.T
	env []string
}

const typedPassword = "correct horse"

func (s shell) with(env ...string) shell { return shell{s.t, append(env, s.env...)} }

func (s shell) run(line string) (output string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, strings.Fields(line)...)
	var notes strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stderr = s.env, strings.NewReader(typedPassword+"\n"), &notes
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &notes)
	}
	return string(out), err
}

// succeeds looks for each part in the output, with a table's padding taken out.
func (s shell) succeeds(line string, parts ...string) string {
	s.t.Helper()
	out, err := s.run(line)
	for _, part := range append(parts, "") {
		if err != nil || !strings.Contains(strings.Join(strings.Fields(out), " "), part) {
			s.t.Fatalf("%s: want %q, got %v and:\n%s", line, part, err, out)
		}
	}
	return out
}

func (s shell) fails(line, because string) {
	s.t.Helper()
	if _, err := s.run(line); !strings.Contains(fmt.Sprint(err), because) {
		s.t.Fatalf("%s: want a failure with %q, got %v", line, because, err)
	}
}

func TestAnOpenNodeIsClosedAndLetToATenant(t *testing.T) {
	t.Parallel()
	clients := harness.NewAuthority(t)
	own := harness.Start(t, harness.Options{Size: 1, TLS: true, Prepare: func(n *harness.Node) {
		n.Args = append(n.Args, "--tls-client-certs=optional", "--tls-client-ca-file="+clients.File)
	}})
	node := own.Nodes[0]
	nobody := shell{t, []string{promptExit, "FLOTILLA_SERVER=" + node.HTTPAddr, "FLOTILLA_CA_FILE=" + own.Authority.File}}
	nobody.succeeds("whoami", "as a guest", "admin of the cluster")
	nobody.fails("credential create first --role app", "must be an administrator's")
	var first admin.Credential
	if err := json.Unmarshal([]byte(nobody.succeeds("credential create root --role admin --cluster --json")), &first); err != nil {
		t.Fatal(err)
	}
	nobody.fails("stream ls", "FLOTILLA_TOKEN")

	root := nobody.with("FLOTILLA_TOKEN_FILE=" + node.WriteFile("token", first.Secret+"\n"))
	root.succeeds("tenant info", "Tenant: $G", "no limits")
	root.succeeds("node info "+node.Name, "Encryption: off")
	root.succeeds("tenant create 007 --max-streams 1 --bytes-in 1MB")
	root.succeeds("tenant limits 007 --max-consumers 2", "Streams and queues 1 Consumers 2 Bytes in per second 1.0 MiB")
	root.succeeds("credential create al --tenant 007 --role admin --password-stdin", "User: al+007")
	root.succeeds("credential create edge --tenant 007 --role read --kind certificate --identity edge.test")
	certificate := clients.Issue("edge.test")
	edge := nobody.with("FLOTILLA_CERT_FILE="+certificate.CertFile, "FLOTILLA_KEY_FILE="+certificate.KeyFile)
	edge.succeeds("whoami", "Credential: edge", "Tenant: 007", "Role: read")
	edge.fails("stream add S", "needs the role app")

	al, archive := nobody.with("FLOTILLA_USER=al+007", "FLOTILLA_PASSWORD="+typedPassword), filepath.Join(t.TempDir(), "archive")
	al.succeeds("stream add S")
	al.fails("stream add T", "quota")
	al.succeeds("pub S hello")
	harness.Await(t, "the publish in the usage", func() error {
		if csv := al.succeeds("tenant usage --csv", "tenant,account_id,day,"); !strings.Contains(csv, "\n'007,'") || !strings.Contains(csv, ",1,0,5,0,") {
			return fmt.Errorf("it is %q", csv)
		}
		return nil
	})
	root.succeeds("tenant usage --all", "007", "1 5 B")
	al.succeeds("backup create --stream S " + archive)
	al.succeeds("stream rm S --yes")
	al.succeeds("backup restore "+archive, "007 S")
	al.fails("tenant ls", "flotilla whoami")
	al.succeeds("credential ls", "al password admin all al+007")
	al.succeeds("credential revoke edge --yes")
	edge.fails("whoami", "credentials are required")
	al.succeeds("audit --action credential.revoke --follow --count 1", "007 al admin", "credential.revoke ok 1 edge")

	root.succeeds("tenant suspend 007")
	root.succeeds("tenant ls", "suspended")
	al.fails("stream ls", "is suspended")
	root.succeeds("tenant resume 007")
	root.succeeds("tenant rm 007 --contents --yes")
	if shown := root.succeeds("audit", "tenant.delete") + own.Logs(); strings.Contains(shown, typedPassword) || strings.Contains(shown, first.Secret) {
		t.Errorf("a secret is in a log:\n%s", shown)
	}
}
