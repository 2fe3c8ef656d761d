package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

const installedBinary = "/usr/local/bin/flotilla "

// unit returns the values of each key, for one instance.
func unit(t *testing.T, instance string) map[string][]string {
	values := map[string][]string{}
	for line := range strings.Lines(harness.Source(t, "deploy/systemd/flotilla@.service")) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			values[key] = append(values[key], strings.ReplaceAll(value, "%i", instance))
		}
	}
	return values
}

func TestTheUnitRunsWhatInitWrites(t *testing.T) {
	t.Parallel()
	s, dir := &stage{t: t, binary: harness.Binary(t)}, t.TempDir()
	output(t, exec.Command(s.binary, "init", "--dir", dir, "a=a.internal", "b=b.internal", "c=c.internal"))
	s.authority = load(t, filepath.Join(dir, "ca.pem"))
	for _, name := range []string{"a", "b", "c"} {
		u := unit(t, name)
		n := &node{
			name: name, hosts: []string{name + ".internal"}, state: "/var/lib/" + u["StateDirectory"][0],
			args: strings.Fields(strings.TrimPrefix(u["ExecStart"][0], installedBinary)), env: map[string]string{}, files: map[string]string{},
		}
		entries, err := os.ReadDir(filepath.Join(dir, "nodes", name))
		check(t, err)
		for _, entry := range entries {
			n.files["/etc/flotilla/"+name+"/"+entry.Name()] = load(t, filepath.Join(dir, "nodes", name, entry.Name()))
		}
		s.nodes = append(s.nodes, n)
	}
	s.start()
	s.awaitAll("/readyz", func(n *node) error {
		_, err := s.get(n, request{path: "/readyz"})
		return err
	})
	s.wantClosed()
	s.wantReplication(strings.TrimSpace(load(t, filepath.Join(dir, "admin.token"))))

	a := s.nodes[0]
	check(t, reload(s, a))
	a.AwaitLog("reloaded")
	save(t, a.root+"/etc/flotilla/a/node.pem", "half a certificate")
	if err := reload(s, a); err == nil || !strings.Contains(err.Error(), "node.pem") {
		t.Errorf("a reload with a bad certificate gave %v", err)
	}
	a.Stop()
}

// reload runs the unit's commands until one fails.
func reload(s *stage, n *node) (err error) {
	for _, command := range unit(s.t, n.name)["ExecReload"] {
		if args, own := strings.CutPrefix(command, installedBinary); own {
			err = s.exec(n, strings.Fields(args)...)
		} else {
			// The shell's kill stands in for /bin/kill, which not every machine has.
			shell := exec.Command("sh", "-c", strings.TrimPrefix(command, "/bin/"))
			shell.Env = []string{"MAINPID=" + strconv.Itoa(n.PID())}
			err = shell.Run()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
