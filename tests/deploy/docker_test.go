package deploy

import (
	"crypto/rand"
	"debug/elf"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// dockerfile has the arguments of each instruction, in order.
type dockerfile map[string][]string

func readDockerfile(t *testing.T) dockerfile {
	d := dockerfile{}
	for line := range strings.Lines(strings.ReplaceAll(harness.Source(t, "deploy/Dockerfile"), "\\\n", "")) {
		if instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction != "#" {
			d[instruction] = append(d[instruction], rest)
		}
	}
	return d
}

// find returns the groups of the first such instruction that matches.
func (d dockerfile) find(t *testing.T, instruction, pattern string) []string {
	t.Helper()
	for _, arguments := range d[instruction] {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(arguments); match != nil {
			return match[1:]
		}
	}
	t.Fatalf("the Dockerfile has no %s that matches %s", instruction, pattern)
	return nil
}

// build runs the Dockerfile's own command in the checkout, and returns the binary.
func (d dockerfile) build(t *testing.T) string {
	built := d.find(t, "COPY", `^--from=build (\S+) /usr/local/bin/flotilla$`)[0]
	command := d.find(t, "RUN", `^(?:--\S+\s+)*(.*go build .*)`)[0]
	binary := filepath.Join(t.TempDir(), "flotilla")
	cmd := exec.Command("sh", "-c", strings.Replace(command, built, `"$BINARY"`, 1))
	cmd.Dir, cmd.Env = checkout, append(os.Environ(), "TARGETOS="+runtime.GOOS, "TARGETARCH="+runtime.GOARCH, "BINARY="+binary)
	output(t, cmd)
	return binary
}

// container is a node with the image's defaults.
func (d dockerfile) container(t *testing.T, name string) *node {
	settings := d.find(t, "COPY", `/src/(\S+\.yaml) (\S+)$`)
	n := &node{
		name: name, hosts: []string{name}, args: decode[[]string](t, d["CMD"][0]), state: d["VOLUME"][0],
		env: map[string]string{}, files: map[string]string{settings[1]: harness.Source(t, settings[0])},
	}
	for _, pair := range strings.Fields(d["ENV"][0]) {
		key, value, _ := strings.Cut(pair, "=")
		n.env[key] = value
	}
	return n
}

func (d dockerfile) healthCheck(t *testing.T) (args []string) {
	return decode[[]string](t, d.find(t, "HEALTHCHECK", `CMD (\["flotilla", .*\])$`)[0])[1:]
}

func TestTheBuildContextHasTheSourceAndNoSecrets(t *testing.T) {
	t.Parallel()
	patterns := regexp.MustCompile(`(?m)^[^#\n].*`).FindAllString(harness.Source(t, ".dockerignore"), -1)
	// The last pattern that matches the file, or a directory above it, decides.
	sent := func(file string) bool {
		for _, pattern := range slices.Backward(patterns) {
			pattern, exception := strings.CutPrefix(pattern, "!")
			pattern, anywhere := strings.CutPrefix(pattern, "**/")
			for name := file; name != "."; name = path.Dir(name) {
				whole, _ := path.Match(pattern, name)
				if last, _ := path.Match(pattern, path.Base(name)); whole || anywhere && last {
					return exception
				}
			}
		}
		return true
	}
	list := exec.Command("go", "list", "-deps", "-f", `{{if and .Module .Module.Main}}
		{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`, "./cmd/flotilla")
	list.Dir = checkout
	d := readDockerfile(t)
	needed := strings.Fields(strings.ReplaceAll(output(t, list), "github.com/flotillamq/flotilla/", ""))
	for _, file := range append(needed, "go.mod", "go.sum", "LICENSE", d.find(t, "COPY", `/src/(\S+)`)[0]) {
		if !sent(file) {
			t.Errorf(".dockerignore leaves out %s", file)
		}
	}
	for _, file := range []string{"deploy/.env", "flotilla-cluster/ca-key.pem", "dev-data/cluster.key", ".git/config"} {
		if sent(file) {
			t.Errorf(".dockerignore lets %s in", file)
		}
	}
	if version := d.find(t, "FROM", `golang:([\d.]+)`)[0]; !strings.Contains(harness.Source(t, "go.mod"), "\ngo "+version) {
		t.Errorf("the image is built with Go %s, which is not that of go.mod", version)
	}
}

func TestTheImage(t *testing.T) {
	t.Parallel()
	d := readDockerfile(t)
	binary := d.build(t)

	t.Run("needs no library, and runs as the owner of its volume", func(t *testing.T) {
		if runtime.GOOS == "linux" {
			file, err := elf.Open(binary)
			check(t, err)
			defer file.Close()
			if file.Section(".interp") != nil {
				t.Error("the binary is linked dynamically")
			}
		}
		d.find(t, "COPY", `--chown=`+d.find(t, "USER", `^([1-9]\d*:[1-9]\d*)$`)[0]+` \S+ `+path.Dir(d["VOLUME"][0])+`/$`)
	})

	t.Run("does not start without a credential", func(t *testing.T) {
		n := d.container(t, "alone")
		for _, text := range n.files {
			said, err := exec.Command(binary, "config", "check", save(t, filepath.Join(t.TempDir(), "flotilla.yaml"), text)).CombinedOutput()
			if err == nil || !strings.Contains(string(said), "is not loopback") {
				t.Errorf("its settings alone gave %v: %s", err, said)
			}
		}
	})

	t.Run("forms a cluster under Compose", func(t *testing.T) {
		token := rand.Text()
		s := &stage{t: t, binary: binary, nodes: composeNodes(t, d, map[string]string{"FLOTILLA_CLUSTER_KEY": rand.Text(), "FLOTILLA_TOKEN": token})}
		s.start()
		healthy := func(n *node) error { return s.exec(n, d.healthCheck(t)...) }
		s.awaitAll("the health check", healthy)
		s.wantClosed()
		s.wantReplication(token)
		s.awaitAll("flotilla health", func(n *node) error { return s.exec(n, "health") })

		s.nodes[2].Stop()
		s.nodes = s.nodes[:2]
		s.awaitAll("the health check, with a node down", healthy)
		s.nodes[1].Kill()
		harness.Await(t, "the health check to fail without a quorum", func() error {
			if healthy(s.nodes[0]) == nil {
				return errors.New("it passes")
			}
			return nil
		})
	})
}

func composeNodes(t *testing.T, d dockerfile, dotEnv map[string]string) (nodes []*node) {
	// Only a variable that has no default is filled in.
	text := regexp.MustCompile(`\$\{\w+:\?[^}]*\}`).ReplaceAllStringFunc(harness.Source(t, "deploy/compose.yaml"), func(reference string) string {
		name, _, _ := strings.Cut(reference[len("${"):], ":")
		return dotEnv[name]
	})
	file := decode[struct {
		Services map[string]struct {
			Environment    map[string]string
			Ports, Volumes []string
		}
	}](t, text)
	owners := map[string]string{}
	own := func(what, service string) {
		if other, taken := owners[what]; taken {
			t.Errorf("%s and %s share %s", other, service, what)
		}
		owners[what] = service
	}
	for name, service := range file.Services {
		n := d.container(t, name)
		maps.Copy(n.env, service.Environment)
		n.published = map[string]string{}
		for _, mapping := range service.Ports {
			cut := strings.LastIndex(mapping, ":")
			address, port := mapping[:cut], mapping[cut+1:]
			if !strings.HasPrefix(address, "127.0.0.1:") || port == clusterPort || !slices.Contains(allPorts, port) {
				t.Errorf("%s publishes %s, which is not a client port on loopback", name, mapping)
			}
			own(address, name)
			n.published[address] = port
		}
		var volume string
		volume, n.state, _ = strings.Cut(service.Volumes[0], ":")
		own(volume, name)
		nodes = append(nodes, n)
	}
	if len(nodes) != 3 {
		t.Fatalf("the Compose file has %d nodes", len(nodes))
	}
	return nodes
}
