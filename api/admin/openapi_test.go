package admin

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

type document struct {
	OpenAPI    string
	Paths      map[string]pathItem
	Components struct {
		Schemas    map[string]*shape
		Parameters map[string]struct{ Name, In string }
	}
}

type pathItem struct {
	Parameters []shape
	Operations map[string]operation `yaml:",inline"`
}

type operation struct {
	Action      proto.Action `yaml:"x-action"`
	Parameters  []shape
	RequestBody payload `yaml:"requestBody"`
	Responses   map[string]payload
}

type payload struct {
	Content map[string]struct{ Schema *shape }
}

func (p payload) json() *shape { return p.Content["application/json"].Schema }

type shape struct {
	Ref        string `yaml:"$ref"`
	Type       string
	Required   []string
	Properties map[string]*shape
	Items      *shape
	Values     *shape `yaml:"additionalProperties"`
}

func (s *shape) target() string { return s.Ref[strings.LastIndex(s.Ref, "/")+1:] }

func servedDocument(t *testing.T) *document {
	t.Helper()
	w := newFake().ask("GET /v1/openapi.yaml", "")
	wantHeader(t, w, "Content-Type", "application/yaml")
	d := new(document)
	if err := yaml.Unmarshal(w.Body.Bytes(), d); err != nil || d.OpenAPI != "3.1.0" {
		t.Fatalf("version %q, %v", d.OpenAPI, err)
	}
	return d
}

func (d *document) operation(pattern string) (pathItem, operation) {
	method, path, _ := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
	return d.Paths[path], d.Paths[path].Operations[strings.ToLower(method)]
}

func wantSameSet(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	for _, name := range actual {
		if !slices.Contains(documented, name) {
			t.Errorf("%s: %s is not in the document", what, name)
		}
	}
	for _, name := range documented {
		if !slices.Contains(actual, name) {
			t.Errorf("%s: %s is only in the document", what, name)
		}
	}
}

func TestTheDocumentHasExactlyTheRoutes(t *testing.T) {
	d := servedDocument(t)
	var documented, actual []string
	for path, item := range d.Paths {
		for method := range item.Operations {
			documented = append(documented, strings.ToUpper(method)+" "+path)
		}
	}
	for _, route := range routeTable {
		actual = append(actual, strings.TrimSuffix(route.pattern, "{$}"))
		item, op := d.operation(route.pattern)
		if op.Action != route.action || (route.set() == Operator) != slices.Contains(rules.Actions(), route.action) {
			t.Errorf("%s needs the action %q, and the document says %q", route.pattern, route.action, op.Action)
		}
		var parameters []string
		for _, reference := range slices.Concat(item.Parameters, op.Parameters) {
			switch p := d.Components.Parameters[reference.target()]; {
			case p.In == "path":
				parameters = append(parameters, "{"+p.Name+"}")
			case p.In != "header" && p.Name != "tenant":
				parameters = append(parameters, p.Name)
			}
		}
		wantSameSet(t, route.pattern, parameters, append(regexp.MustCompile(`{\w+}`).FindAllString(route.pattern, -1), route.query...))
	}
	wantSameSet(t, "routes", documented, actual)
}

func TestEveryReferenceResolves(t *testing.T) {
	var d struct{ Components map[string]map[string]any }
	if err := yaml.Unmarshal([]byte(openAPI), &d); err != nil {
		t.Fatal(err)
	}
	var defined, used []string
	delete(d.Components, "securitySchemes") // they go by name
	for kind, components := range d.Components {
		for name := range components {
			defined = append(defined, "#/components/"+kind+"/"+name)
		}
	}
	for _, match := range regexp.MustCompile(`\$ref: "(.*?)"`).FindAllStringSubmatch(openAPI, -1) {
		used = append(used, match[1])
	}
	wantSameSet(t, "components", defined, used)
}

func TestTheDocumentHasExactlyTheFields(t *testing.T) {
	d := servedDocument(t)
	for _, route := range routeTable {
		_, op := d.operation(route.pattern)
		if route.isFeed() {
			d.compare(t, "a frame", op.Responses["101"].json(), reflect.TypeFor[schema.Live]())
			continue
		}
		signature := reflect.TypeOf(route.endpoint)
		if signature.NumIn() == 2 && signature.In(1) != reflect.TypeFor[none]() {
			d.compare(t, route.pattern+" request", op.RequestBody.json(), signature.In(1))
		} else if op.RequestBody.json() != nil {
			t.Errorf("%s takes no JSON", route.pattern)
		}
		for status, reply := range op.Responses {
			if _, isFile := route.endpoint.(download); status[0] == '2' && !isFile {
				d.compare(t, route.pattern+" "+status, reply.json(), signature.Out(0))
			}
		}
	}
	d.compare(t, "a failure", d.Components.Schemas["Failure"], reflect.TypeFor[schema.Failure]())
}

// compare holds a schema against a Go type, all the way down.
func (d *document) compare(t *testing.T, where string, s *shape, actual reflect.Type) {
	t.Helper()
	if s != nil && s.Ref != "" {
		s = d.Components.Schemas[s.target()]
	}
	if actual.Kind() == reflect.Pointer {
		actual = actual.Elem()
	}
	switch kind := jsonKind(actual); {
	case s == nil || s.Type != kind:
		t.Errorf("%s is of type %s, but the document has %+v", where, kind, s)
	case kind == "array":
		d.compare(t, where+"[]", s.Items, actual.Elem())
	case actual.Kind() == reflect.Map:
		d.compare(t, where+"{}", s.Values, actual.Elem())
	case kind == "object":
		var names []string
		for _, field := range reflect.VisibleFields(actual) {
			if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); name == "-" {
				continue
			} else if !field.Anonymous {
				names = append(names, name)
				d.compare(t, where+"."+name, s.Properties[name], field.Type)
				if options != "" && slices.Contains(s.Required, name) {
					t.Errorf("%s.%s is required, but may be left out", where, name)
				}
			}
		}
		wantSameSet(t, where, slices.AppendSeq(slices.Clone(s.Required), maps.Keys(s.Properties)), names)
	}
}

func jsonKind(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() || t == reflect.TypeFor[schema.Duration]() || t == reflect.TypeFor[proto.Day]() || t == reflect.TypeFor[[]byte]() {
		return "string"
	}
	return cmp.Or(map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Uint32: "integer", reflect.Uint64: "integer",
		reflect.Float64: "number", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[t.Kind()], t.String())
}
