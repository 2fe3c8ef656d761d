package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	dashboardFile = chart + "/monitoring/dashboard.json"
	alertsFile    = chart + "/monitoring/alerts.yaml"
	alertTestFile = chart + "/monitoring/alerts_test.yaml"
)

type ruleFile struct{ Groups []struct{ Rules []rule } }

type rule struct {
	Alert, Expr string
	Annotations map[string]string
}

func (f ruleFile) rules() (rules []rule) {
	for _, group := range f.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

func readAlerts(t *testing.T) []rule { return decode[ruleFile](t, load(t, alertsFile)).rules() }

// query is a PromQL expression, and the labels that are shown of its result.
type query struct {
	owner, expr string
	shown       []string
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func alertQueries(t *testing.T) (queries []query) {
	for _, r := range readAlerts(t) {
		queries = append(queries, query{r.Alert, r.Expr, captures(`\$labels\.(\w+)`, fmt.Sprint(r.Annotations))})
	}
	return queries
}

// dashboardQueries fills in the dashboard's variables, as Grafana does for "All".
func dashboardQueries(t *testing.T) (queries []query) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	check(t, json.Unmarshal([]byte(load(t, dashboardFile)), &dashboard))
	values := []string{"$__rate_interval", "1m"}
	for _, variable := range dashboard.Templating.List {
		values = append(values, "$"+variable.Name, ".*")
		if variable.Type == "query" {
			arguments := strings.TrimSuffix(strings.TrimPrefix(variable.Query, "label_values("), ")")
			cut := strings.LastIndex(arguments, ", ")
			queries = append(queries, query{"$" + variable.Name, arguments[:cut], []string{arguments[cut+2:]}})
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{panel.Title, target.Expr, captures(`\{\{(\w+)\}\}`, target.LegendFormat)})
		}
	}
	for i := range queries {
		if queries[i].expr = strings.NewReplacer(values...).Replace(queries[i].expr); strings.Contains(queries[i].expr, "$") {
			t.Errorf("%s has an unknown variable: %s", queries[i].owner, queries[i].expr)
		}
	}
	return queries
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	promtool := harness.Tool(t, "promtool")
	output(t, exec.Command(promtool, "check", "rules", alertsFile))
	output(t, exec.Command(promtool, "test", "rules", alertTestFile))
	for _, r := range readAlerts(t) {
		if !strings.Contains(load(t, alertTestFile), `{alertname="`+r.Alert+`"}`) {
			t.Errorf("no case fires %s", r.Alert)
		}
		if !strings.Contains(harness.Source(t, "docs/deploy.md"), "`"+strings.TrimPrefix(r.Alert, "Flotilla")+"`") {
			t.Errorf("docs/deploy.md lacks %s", r.Alert)
		}
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var rules []map[string]string
	for i, q := range dashboardQueries(t) {
		rules = append(rules, map[string]string{"record": fmt.Sprint("query", i), "expr": q.expr})
	}
	file := encode(t, map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	output(t, exec.Command(harness.Tool(t, "promtool"), "check", "rules", save(t, filepath.Join(t.TempDir(), "rules.yaml"), file)))
}

// exports has the values of each label of each metric.
type exports map[string]map[string][]string

var (
	// scrapersLabels are added by Prometheus.
	scrapersLabels = []string{"job", "instance", "namespace"}

	sample   = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? `)
	selector = regexp.MustCompile(`(\w+)(?:\{([^}]*)\})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"([^"]*)"`)
)

func (e exports) add(scrape string) {
	for _, series := range sample.FindAllStringSubmatch(scrape, -1) {
		if e[series[1]] == nil {
			e[series[1]] = map[string][]string{}
		}
		for _, label := range matcher.FindAllStringSubmatch(series[2], -1) {
			e[series[1]][label[1]] = append(e[series[1]][label[1]], label[2])
		}
	}
}

// cover names each metric, label and value that the queries use and the nodes do not export.
func (e exports) cover(queries []query) error {
	var missing []error
	for _, q := range queries {
		for _, lack := range e.lacks(q) {
			missing = append(missing, fmt.Errorf("%s: there is no %s", q.owner, lack))
		}
	}
	return errors.Join(missing...)
}

func (e exports) lacks(q query) (lacks []string) {
	labels := slices.Clone(scrapersLabels)
	for _, match := range selector.FindAllStringSubmatch(q.expr, -1) {
		metric, matchers := match[1], match[2]
		switch {
		case metric == "up", matchers == "" && !strings.HasPrefix(metric, "flotilla_"): // the rest is a function or a label
			continue
		case strings.HasPrefix(metric, "process_") && runtime.GOOS != "linux":
			continue
		case e[metric] == nil:
			lacks = append(lacks, "metric "+metric)
		}
		labels = slices.AppendSeq(labels, maps.Keys(e[metric]))
		for _, m := range matcher.FindAllStringSubmatch(matchers, -1) {
			for value := range strings.SplitSeq(m[2], "|") {
				if !slices.Contains(scrapersLabels, m[1]) && !slices.ContainsFunc(e[metric][m[1]], regexp.MustCompile("^"+value+"$").MatchString) {
					lacks = append(lacks, fmt.Sprintf("%s with %s=%q", metric, m[1], value))
				}
			}
		}
	}
	listed := func(clause string) []string {
		return captures(`(\w+)`, fmt.Sprint(captures(clause+` \(([^)]*)\)`, q.expr)))
	}
	kept := listed("by")
	for _, label := range slices.Concat(kept, listed("without"), q.shown) {
		if !slices.Contains(labels, label) || len(kept) > 0 && !slices.Contains(kept, label) {
			lacks = append(lacks, "label "+label)
		}
	}
	return lacks
}

func TestAQueryOfWhatIsNotExportedIsNoticed(t *testing.T) {
	exported := exports{}
	exported.add("# HELP flotilla_nodes Nodes.\nflotilla_nodes{state=\"online\"} 3\n")
	for expr, want := range map[string]string{
		`sum by (job, state) (flotilla_nodes{job="x", state="online"})`: "[]",
		`flotilla_nodes + flotilla_node`:                                "[metric flotilla_node]",
		`flotilla_nodes{state=~"online|up"}`:                            `[flotilla_nodes with state="up"]`,
		`sum by (state, node) (flotilla_nodes)`:                         "[label node]",
		`sum by (job) (flotilla_nodes)`:                                 "[label state]",
	} {
		if got := fmt.Sprint(exported.lacks(query{expr: expr, shown: []string{"state"}})); got != want {
			t.Errorf("%s lacks %s, want %s", expr, got, want)
		}
	}
}
