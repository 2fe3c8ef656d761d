package conformance

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/flotillamq/flotilla/"

func TestGoAPI(t *testing.T) {
	t.Parallel()
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", openCompiled)
	for _, dir := range []string{"client", "client/admin"} {
		sdk, err := compiled.Import(module + dir)
		if err != nil {
			t.Fatal(err)
		}
		checkAPI(t, "../../"+dir+"/api.txt", listGo(t, sdk))
	}
}

func openCompiled(path string) (io.ReadCloser, error) {
	cmd := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr // as the binary is built, so it is in the cache
	file, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return os.Open(strings.TrimSpace(string(file)))
}

var foreignType = regexp.MustCompile(regexp.QuoteMeta(module) + `[\w/]+\.\w+`)

// listGo lists a type that the SDK exports under an alias as if it were declared there, since all
// of it is frozen. Any other type of this module would be frozen unawares, and fails the test.
func listGo(t *testing.T, sdk *types.Package) []string {
	l, aliases := goListing{sdk: sdk}, map[string]string{}
	for _, name := range sdk.Scope().Names() {
		object := sdk.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch o := object.(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.spell(o.Type()), o.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.spell(o.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(o))
		case *types.TypeName:
			aliases[l.spell(types.Unalias(o.Type()))] = name
			l.addType(name, o.Type())
		}
	}
	for i, line := range l.lines {
		l.lines[i] = foreignType.ReplaceAllStringFunc(line, func(foreign string) string {
			if aliases[foreign] == "" {
				t.Errorf("%s exposes a type that it has no name for: %s", sdk.Name(), line)
			}
			return aliases[foreign]
		})
	}
	return l.lines
}

type goListing struct {
	sdk   *types.Package
	lines []string
}

func (l *goListing) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *goListing) addType(name string, t types.Type) {
	if fields, isStruct := t.Underlying().(*types.Struct); isStruct {
		l.add("type %s struct", name)
		for field := range fields.Fields() {
			if field.Embedded() {
				l.add("type %s embeds %s", name, l.spell(field.Type()))
			} else if field.Exported() {
				l.add("type %s field %s %s", name, field.Name(), l.spell(field.Type()))
			}
		}
	} else {
		l.add("type %s %s", name, l.spell(t.Underlying()))
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if f := method.Obj().(*types.Func); f.Exported() {
			l.add("type %s method %s%s", name, f.Name(), l.signature(f))
		}
	}
}

// signature leaves out the names of parameters, which may change.
func (l *goListing) signature(f *types.Func) string {
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var all []*types.Var
		for v := range tuple.Variables() {
			all = append(all, types.NewParam(token.NoPos, nil, "", v.Type()))
		}
		return types.NewTuple(all...)
	}
	s := f.Signature()
	return strings.TrimPrefix(l.spell(types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())), "func")
}

func (l *goListing) spell(t types.Type) string {
	return types.TypeString(t, types.RelativeTo(l.sdk))
}
