package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link = regexp.MustCompile(`\[([^\]]*)\]\(([^)\s]+)\)`)
	// goName is a link's text that names a declaration, such as `Run` or `Store.Append`.
	goName = regexp.MustCompile("^`(?:(\\w+)\\.)?(\\w+)`$")
)

// unwritten are the directories that hold only what is built, downloaded or stored.
var unwritten = []string{".git", ".tools", "bin", "data", "dev-data", "dist", "node_modules"}

func readPages(t *testing.T) map[string]page {
	t.Helper()
	pages := map[string]page{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(unwritten, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages[name] = readPage(t, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	pages := readPages(t)
	for name, p := range pages {
		for _, match := range link.FindAllStringSubmatch(p.prose, -1) {
			text, target := match[1], match[2]
			if strings.Contains(target, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(target, "#")
			if file == "" {
				file = path.Base(name)
			}
			if err := resolve(pages, path.Join(path.Dir(name), file), anchor, text); err != nil {
				t.Errorf("%s: %s: %v", name, match[0], err)
			}
		}
	}
}

func resolve(pages map[string]page, file, anchor, text string) error {
	if _, err := fs.Stat(os.DirFS(root), file); err != nil {
		return err
	}
	if _, found := pages[file].sections[anchor]; anchor != "" && !found {
		return errors.New("there is no such heading")
	}
	name := goName.FindStringSubmatch(text)
	if name == nil || path.Ext(file) != ".go" {
		return nil
	}
	source, err := fs.ReadFile(os.DirFS(root), file)
	if err != nil {
		return err
	}
	declaration := `(?m)^(func|type|const|var) ` + name[2] + `\b`
	if name[1] != "" {
		declaration = `(?m)^func \(\w+ \*?` + name[1] + `\) ` + name[2] + `\(`
	}
	if !regexp.MustCompile(declaration).Match(source) {
		return fmt.Errorf("the file does not declare %s", text)
	}
	return nil
}

func TestTheREADMELeadsToEveryPage(t *testing.T) {
	pages := readPages(t)
	for name := range pages {
		if path.Dir(name) == "docs" && !strings.Contains(pages["README.md"].prose, "]("+name+")") {
			t.Errorf("README.md has no link to %s", name)
		}
	}
}
