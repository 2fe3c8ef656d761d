package harness

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"syscall"
)

// WriteFile writes, or replaces, a file of the node's beside its data directory, and returns its path.
func (n *Node) WriteFile(name, contents string) string {
	n.cluster.t.Helper()
	path := n.DataDir + "-" + name
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		n.cluster.t.Fatalf("write a file for %s: %v", n.Name, err)
	}
	return path
}

// SetFile is WriteFile for the file that a flag of Flotilla names, such as --config or
// --encryption-key-file. A running node reads it again at Reload.
func (n *Node) SetFile(flag, name, contents string) {
	n.cluster.t.Helper()
	if arg := flag + "=" + n.WriteFile(name, contents); !slices.Contains(n.Args, arg) {
		n.Args = append(n.Args, arg)
	}
}

// SetCertificate gives Flotilla's listeners that certificate, from the next Start or Reload.
func (n *Node) SetCertificate(c *Certificate) {
	n.cluster.t.Helper()
	for name, path := range map[string]string{"tls-cert-file": c.CertFile, "tls-key-file": c.KeyFile} {
		contents, err := os.ReadFile(path)
		if err != nil {
			n.cluster.t.Fatalf("%v", err)
		}
		n.SetFile("--"+name, name, string(contents))
	}
}

// secure applies Options.Closed and Options.TLS.
func (n *Node) secure() {
	c := n.cluster
	c.t.Helper()
	if c.Token != "" {
		n.APIKey, n.Env = c.Token, append(n.Env, "FLOTILLA_ADMIN_TOKEN="+c.Token)
	}
	if c.Authority != nil {
		n.TLS = c.Authority.Client(nil)
		n.SetCertificate(c.Authority.Issue(n.Name))
	}
}

var reloadReport = regexp.MustCompile(`(?m)^.*"message":"reload(ed| failed).*\n`)

// Reload is TryReload, and fails on an error.
func (p *Process) Reload() {
	p.t.Helper()
	if err := p.TryReload(); err != nil {
		p.t.Fatalf("%v", err)
	}
}

// Hangup sends SIGHUP, and does not wait. It ends a process that has yet to log anything.
func (p *Process) Hangup() {
	p.t.Helper()
	p.signal(syscall.SIGHUP)
}

// TryReload sends SIGHUP to a Flotilla that is ready, and waits for its report. If the new
// settings were refused, the error has that line of the log.
func (p *Process) TryReload() error {
	p.t.Helper()
	before := len(p.Log())
	p.Hangup()
	var report []string
	Await(p.t, p.name+" to reload", func() error {
		if p.Exited() {
			return hopelessError{p.unaskedExit()}
		}
		if report = reloadReport.FindStringSubmatch(p.Log()[before:]); report == nil {
			return errors.New("it has not")
		}
		return nil
	})
	if report[1] != "ed" {
		return fmt.Errorf("%s did not reload: %s", p.name, report[0])
	}
	return nil
}
