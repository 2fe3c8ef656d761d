package install

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/internal/release"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// The tests run in turn, so that the second finds the first's compiling in Go's cache.

func TestFromAGitURL(t *testing.T) {
	source, prefix := clone(t), filepath.Join(t.TempDir(), "my programs")
	commit := run(t, source, "git", "rev-parse", "--short=12", "HEAD")
	run(t, source, "make", "install", "PREFIX="+prefix, "GOFLAGS=-buildvcs=true")
	must(t, os.RemoveAll(source))

	binary := filepath.Join(prefix, "bin", "flotilla")
	wantVersion(t, binary, ", commit "+strings.TrimSpace(commit))
	runCluster(t, binary)
}

func TestFromAnArchive(t *testing.T) {
	source, downloads := clone(t), filepath.Join(t.TempDir(), "downloads")
	must(t, os.RemoveAll(filepath.Join(source, ".git"))) // which leaves what a source tarball holds
	run(t, source, "make", "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	must(t, os.Rename(filepath.Join(source, "dist"), downloads))
	must(t, os.RemoveAll(source))

	name := fmt.Sprintf("flotilla-%s-%s-%s", release.Version, runtime.GOOS, runtime.GOARCH)
	check := []string{"sha256sum", "-c", "SHA256SUMS"}
	if runtime.GOOS == "darwin" {
		check = []string{"shasum", "-a", "256", "-c", "SHA256SUMS"}
	}
	if got := run(t, downloads, check[0], check[1:]...); got != name+".tar.gz: OK\n" {
		t.Fatalf("the check of the sums printed %q", got)
	}
	run(t, downloads, "tar", "-xzf", name+".tar.gz")
	unpacked := filepath.Join(downloads, name)
	for _, path := range []string{"LICENSE", "README.md", "docs/operations.md", "deploy/systemd/flotilla@.service", "deploy/helm/flotilla/Chart.yaml"} {
		if read(t, unpacked, path) != harness.Source(t, path) {
			t.Errorf("the archive's %s is not the checkout's", path)
		}
	}

	binary := filepath.Join(unpacked, "flotilla")
	wantVersion(t, binary, "")
	wantStatic(t, binary)
	wantNotices(t, binary, read(t, unpacked, "THIRD-PARTY-NOTICES.txt"))
	runCluster(t, binary)
}

// clone goes through a new repository of the files as they are now, so that it tests uncommitted
// changes too, and a checkout that has no git. As in any clone, what .gitignore hides is absent.
func clone(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		harness.Missing(t, "git is not in PATH")
	}
	dir := t.TempDir()
	origin := filepath.Join(dir, "flotilla.git")
	run(t, dir, "git", "init", "--bare", origin)
	onOrigin := []string{"--git-dir", origin, "--work-tree", ".", "-c", "core.compression=0", "-c", "gc.auto=0", "-c", "user.name=test", "-c", "user.email="}
	run(t, harness.Root(t), "git", slices.Concat(onOrigin, []string{"add", "--all"})...)
	run(t, harness.Root(t), "git", slices.Concat(onOrigin, []string{"commit", "--message", "Snapshot"})...)
	run(t, dir, "git", "clone", "file://"+origin)
	return filepath.Join(dir, "flotilla")
}

// inherited matches what a make or a git that runs this test would pass down.
var inherited = regexp.MustCompile(`^(MAKE\w*|MFLAGS|DESTDIR|GIT_\w+)=`)

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), inherited.MatchString), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &complaints)
	}
	return string(output)
}

func wantVersion(t *testing.T, binary, stamp string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	must(t, err)
	want := fmt.Sprintf("flotilla %s (%s, %s/%s%s)\n", release.Version, info.GoVersion, runtime.GOOS, runtime.GOARCH, stamp)
	for _, arg := range []string{"version", "--version"} {
		if got := run(t, t.TempDir(), binary, arg); got != want {
			t.Errorf("flotilla %s printed %q, want %q", arg, got, want)
		}
	}
}

func wantStatic(t *testing.T, binary string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		return // every program of macOS links its system library
	}
	program, err := elf.Open(binary)
	must(t, err)
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic linker")
	}
}

var noticeHeading = regexp.MustCompile(`(?m)^={80}\n(\S+ \S+)\n={80}$`)

// wantNotices holds the notices against the linker's own list of modules.
func wantNotices(t *testing.T, binary, notices string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	must(t, err)
	var noticed []string
	for _, heading := range noticeHeading.FindAllStringSubmatch(notices, -1) {
		noticed = append(noticed, heading[1])
	}
	linked := []string{"Go " + info.GoVersion}
	for _, module := range info.Deps {
		linked = append(linked, module.Path+" "+module.Version)
	}
	if !slices.Equal(noticed, linked) {
		t.Errorf("the notices are of\n%q\nand the binary has\n%q", noticed, linked)
	}
	for _, text := range []string{"The Go Authors", "go mod download -json github.com/hashicorp/raft@", "The Prometheus Authors"} {
		if !strings.Contains(notices, text) {
			t.Errorf("the notices lack %q", text)
		}
	}
}

var consoleAsset = regexp.MustCompile(`(?:src|href)="/?(console/[^"]+)"`)

func runCluster(t *testing.T, binary string) {
	t.Helper()
	const stream, count = "ORDERS", 10
	c := harness.Start(t, harness.Options{InMemory: true, Prepare: func(n *harness.Node) { n.Binary = binary }})
	producer := c.Nodes[0].JetStream()
	drive.CreateStream(t, producer, stream, 3)
	drive.Publish(t, producer, stream, 1, count)
	drive.WantIdentical(t, c, stream, 3)
	drive.WantMessages(t, c.Nodes[1].JetStream(), stream, count)

	var page []byte
	c.Nodes[2].MustCall(http.MethodGet, "/", nil, &page)
	if string(page) != harness.Source(t, "api/admin/console/static/index.html") {
		t.Fatalf("/ is not the console:\n%s", page)
	}
	for _, asset := range consoleAsset.FindAllSubmatch(page, -1) {
		c.Nodes[2].MustCall(http.MethodGet, "/"+string(asset[1]), nil, nil)
	}
}

func read(t *testing.T, dir, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, path))
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
