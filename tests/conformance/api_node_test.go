package conformance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// These read declaration files as tsc lays them out.
var (
	tsComment     = regexp.MustCompile(`(?s)/\*.*?\*/`)
	tsReexport    = regexp.MustCompile(`(?m)^export (?:type \*|\{(.*)\}) from "\./(\w+)\.js";$`)
	tsDeclaration = regexp.MustCompile(`(?m)^export (?:declare )?((?:abstract )?\w+ (\w+).*(?:\n[ })].*)*)`)
	tsMember      = regexp.MustCompile(`(?m)^ {4}[^\s}#].*(?:\n(?: {5}| {4}\}).*)*`)
	tsHasMembers  = regexp.MustCompile(`^(?:abstract )?(?:class|interface) `)
)

func TestNodeAPI(t *testing.T) {
	t.Parallel()
	nodeWithSDK(t)
	var exported []string
	index := declarationsOf(t, "index")
	reexports := tsReexport.FindAllStringSubmatch(index, -1)
	if len(reexports) != strings.Count(index, "export ") {
		t.Fatalf("the index does more than export from other files:\n%s", index)
	}
	for _, reexport := range reexports {
		chosen := strings.Fields(strings.ReplaceAll(reexport[1], ",", " "))
		for _, declaration := range tsDeclaration.FindAllStringSubmatch(declarationsOf(t, reexport[2]), -1) {
			if text, name := declaration[1], declaration[2]; len(chosen) == 0 || slices.Contains(chosen, name) {
				exported = append(exported, listTypeScript(name, text)...)
			}
		}
	}
	checkAPI(t, nodeSDK+"/api.txt", exported)
}

// declarationsOf reads the installed package, and drops its comments.
func declarationsOf(t *testing.T, file string) string {
	text, err := os.ReadFile(filepath.Join(application, "node_modules/@flotillamq/client/dist/src", file+".d.ts"))
	if err != nil {
		t.Fatal(err)
	}
	return tsComment.ReplaceAllString(string(text), "")
}

// listTypeScript gives each member of a class or an interface a line of its own, so that more can be added.
func listTypeScript(name, declaration string) []string {
	oneLine := func(text string) string { return strings.TrimRight(strings.Join(strings.Fields(text), " "), " {;") }
	if !tsHasMembers.MatchString(declaration) {
		return []string{name + ": " + oneLine(declaration)}
	}
	head, body, _ := strings.Cut(declaration, "\n")
	lines := []string{name + ": " + oneLine(head)}
	for _, member := range tsMember.FindAllString(body, -1) {
		lines = append(lines, name+": member "+oneLine(member))
	}
	return lines
}
