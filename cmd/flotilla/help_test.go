package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func flotilla(args ...string) (status int, stdout, stderr string) {
	root := newRootCommand(nil)
	var out, errOut strings.Builder
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(args)
	return execute(root), out.String(), errOut.String()
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}

// invocation finds a command line in an example, up to the shell's next operator.
var invocation = regexp.MustCompile(`flotilla((?: +(?:'[^']*'|[^ \n|<>;#)']+))+)`)

var word = regexp.MustCompile(`'[^']*'|[^ ]+`)

func TestEveryHelpTextHasExamplesThatParse(t *testing.T) {
	walk(newRootCommand(nil), func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		_, help, _ := flotilla(append(strings.Fields(path)[1:], "--help")...)
		if _, examples, _ := strings.Cut(help, "Examples:"); !strings.Contains(cmd.Example, path) || !strings.Contains(examples, cmd.Example) {
			t.Errorf("the help of %q has no example of it", path)
		}
		for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			words := word.FindAllString(match[1], -1)
			target, rest, err := newRootCommand(nil).Find(words)
			if err == nil {
				err = target.ParseFlags(rest)
			}
			if err == nil {
				err = target.ValidateArgs(target.Flags().Args())
			}
			if err != nil || target.HasSubCommands() {
				t.Errorf("%q is no whole command: %v", match[0], err)
			}
		}
	})
}

func TestConfigCheck(t *testing.T) {
	dir := t.TempDir()
	save := func(name, yaml string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	good, bad := save("good.yaml", "name: from-file"), save("bad.yaml", "name: a\nlog_level: loud")
	t.Setenv("FLOTILLA_NAEM", "a")
	for _, c := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{good}, 0, "from-file", "FLOTILLA_NAEM is not a setting"},
		{[]string{"-c", good, "--name", "from-flag"}, 0, "from-flag", ""},
		{[]string{bad}, 1, "", "line 2"},
		{[]string{good, "--join", "127.0.0.1:1"}, 1, "", "FLOTILLA_CLUSTER_KEY"},
		{[]string{good, "-c", bad}, 1, "", "not both"},
		{[]string{good, bad}, 1, "", "unexpected argument"},
	} {
		status, stdout, stderr := flotilla(append([]string{"config", "check"}, c.args...)...)
		if status != c.status || !strings.Contains(stdout, c.stdout) || !strings.Contains(stderr, c.stderr) {
			t.Errorf("%q: status %d, printed %q and %q", c.args, status, stdout, stderr)
		}
	}
}

func TestCompletionScripts(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		if status, script, _ := flotilla("completion", shell); status != 0 || !strings.Contains(script, "__complete") {
			t.Errorf("%s: status %d, printed %.80q", shell, status, script)
		}
	}
	if status, _, _ := flotilla("completion", "csh"); status != 1 {
		t.Errorf("an unknown shell: status %d", status)
	}
}
