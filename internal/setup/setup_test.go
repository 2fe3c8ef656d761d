package setup

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/internal/config"
)

var usualPorts = Ports{NATS: 4222, Queue: 5672, HTTP: 9090, SQS: 9324, Cluster: 6222}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error that says %q", err, phrase)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

func initWith(c Cluster, nodes string) (string, error) {
	for text := range strings.FieldsSeq(nodes) {
		n, err := ParseNode(text)
		if err != nil {
			return "", err
		}
		c.Nodes = append(c.Nodes, n)
	}
	return Init(c)
}

// initialised has its nodes' files where the settings say, whatever their hosts.
func initialised(t *testing.T) (dir, advice string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "it's: #here")
	advice, err := initWith(Cluster{Dir: dir, Ports: usualPorts, ConfigDir: filepath.Join(dir, nodesDir), ValidFor: 30 * Day},
		"a.example true=B.example,*.b.example,2001:db8::2 007=b.example")
	must(t, err)
	return dir, advice
}

func verify(t *testing.T, dir, path, host string, use x509.ExtKeyUsage) error {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, path), filepath.Join(dir, path))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(read(t, dir, authorityFile))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, KeyUsages: []x509.ExtKeyUsage{use}})
	return err
}

func TestOnlyANodeOnLoopbackIsAlsoLocalhost(t *testing.T) {
	for nodes, want := range map[string]bool{"a=127.0.0.1 b=127.0.0.1 c=127.0.0.1": true, "a b c": false} {
		dir := filepath.Join(t.TempDir(), "cluster")
		_, err := initWith(Cluster{Dir: dir, Ports: usualPorts, ValidFor: Day}, nodes)
		must(t, err)
		if err := verify(t, dir, filepath.Join(nodesDir, "a", certificateFile), "localhost", x509.ExtKeyUsageServerAuth); (err == nil) != want {
			t.Errorf("%s: got %v", nodes, err)
		}
	}
}

func TestEveryNodesSettingsPassProduction(t *testing.T) {
	dir, _ := initialised(t)
	for name, natsAddr := range map[string]string{"a.example": "0.0.0.0:4222", "true": "0.0.0.0:4222", "007": "0.0.0.0:4223"} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		config.AddFlags(flags)
		must(t, flags.Parse([]string{"-c", filepath.Join(dir, nodesDir, name, settingsFile)}))
		c, err := config.Load(flags, nil)
		must(t, err)
		if !c.Production || c.Name != name || c.NATSAddr != natsAddr || len(c.EncryptionKeys) != 1 || len(c.Warnings) > 0 ||
			!slices.Equal(c.Join, []string{"a.example:6222", "b.example:6222", "b.example:6223"}) {
			t.Errorf("%s loaded as %+v", name, c)
		}
	}
}

func TestSecretsAreTheOwnersAlone(t *testing.T) {
	dir, advice := initialised(t)
	token, authorityKey := bytes.TrimSpace(read(t, dir, tokenFile)), read(t, dir, authorityKeyFile)
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode() != fileMode && info.Mode() != fs.ModeDir|dirMode {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if info.IsDir() {
			return nil
		}
		content := read(t, path)
		if filepath.Dir(path) != dir && (bytes.Contains(content, token) || bytes.Contains(content, authorityKey)) {
			t.Errorf("%s has a secret that no node needs", path)
		}
		if strings.Contains(advice, string(bytes.TrimSpace(content))) {
			t.Errorf("%s was printed", path)
		}
		return nil
	}))
	_, err := initWith(Cluster{Dir: dir, Ports: usualPorts, ValidFor: Day}, "a b c")
	wantError(t, err, "is not empty")
	if !bytes.Equal(read(t, dir, authorityKeyFile), authorityKey) {
		t.Error("a second run changed the authority")
	}
}

func TestMistakesWriteNothing(t *testing.T) {
	for _, c := range []struct {
		nodes, phrase string
		adjust        func(*Cluster)
	}{
		{nodes: "a b", phrase: "at least 3"},
		{nodes: "a b A", phrase: "two nodes are named"},
		{nodes: "a b ../c", phrase: "is not a name"},
		{nodes: "a b c=", phrase: "is not a host"},
		{nodes: "a b c=c:6222", phrase: "without a port"},
		{nodes: "a b c=0.0.0.0", phrase: "is not a host"},
		{nodes: "a b 10.0.0.256", phrase: "is not a host"},
		{nodes: "a b c=*.example", phrase: "wildcard"},
		{nodes: "a b c=::1", phrase: "on loopback"},
		{"a=h b=h c", "would share h:4223", func(c *Cluster) { c.Ports.Queue = 4223 }},
		{"a=localhost b=127.0.0.1 c=::1", "port 65536", func(c *Cluster) { c.Ports.SQS = 65535 }},
		{"a b c", "must be absolute", func(c *Cluster) { c.DataDir = "data" }},
		{"a b c", "before its authority's", func(c *Cluster) { c.ValidFor = 2 * authorityLife }},
	} {
		cluster := Cluster{Dir: filepath.Join(t.TempDir(), "cluster"), Ports: usualPorts, ValidFor: Day}
		if c.adjust != nil {
			c.adjust(&cluster)
		}
		_, err := initWith(cluster, c.nodes)
		wantError(t, err, c.phrase)
		if _, err := os.Stat(cluster.Dir); err == nil {
			t.Errorf("%q left a directory", c.nodes)
		}
	}
}

func TestFurtherCertificates(t *testing.T) {
	dir, _ := initialised(t)
	fresh, renewal := Issuer{Dir: dir, ValidFor: Day}, Issuer{Dir: dir, ValidFor: Day, Renew: true}
	path := filepath.Join(nodesDir, "true", certificateFile)
	before := read(t, dir, path)

	_, err := fresh.Node(Node{Name: "true"})
	wantError(t, err, "pass --renew")
	_, err = renewal.Client("nobody")
	wantError(t, err, "nothing to renew")
	_, err = fresh.Client("../ca")
	wantError(t, err, "is not a name")
	_, err = Issuer{Dir: t.TempDir(), ValidFor: Day}.Client("app")
	wantError(t, err, "flotilla init")

	_, err = renewal.Node(Node{Name: "true"})
	must(t, err)
	if bytes.Equal(read(t, dir, path), before) {
		t.Error("the renewal changed nothing")
	}
	for _, host := range []string{"b.example", "x.b.example", "2001:db8::2"} {
		must(t, verify(t, dir, path, host, x509.ExtKeyUsageServerAuth))
	}
	_, err = fresh.Node(Node{Name: "d.example"})
	must(t, err)
	must(t, verify(t, dir, "nodes/d.example/node.pem", "d.example", x509.ExtKeyUsageServerAuth))
	_, err = fresh.Client("app")
	must(t, err)
	must(t, verify(t, dir, "clients/app.pem", "", x509.ExtKeyUsageClientAuth))

	wantError(t, verify(t, dir, path, "", x509.ExtKeyUsageClientAuth), "key usage")
	wantError(t, verify(t, dir, "clients/app.pem", "", x509.ExtKeyUsageServerAuth), "key usage")
}
