package metrics

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/flotillamq/flotilla/tests/harness"
)

// prometheus is a real server that scrapes every node.
type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, program string, c *harness.Cluster) *prometheus {
	var targets []any
	for _, n := range c.Nodes {
		targets = append(targets, map[string]any{"targets": []string{n.HTTPAddr}, "labels": map[string]string{"node": n.Name}})
	}
	config, err := json.Marshal(map[string]any{"scrape_configs": []any{map[string]any{
		"job_name": "flotilla", "scrape_interval": "500ms", "static_configs": targets,
	}}})
	must(t, err)
	dir, address := harness.TempDir(t), harness.Loopback(harness.ReservePorts(t, 1))
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), config, 0o600))
	harness.Spawn(t, harness.Command{Name: "prometheus", Path: program, Dir: dir, Args: []string{
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=" + address,
	}})
	return &prometheus{t, address}
}

// await waits until all of the queries have a result at once. A comparison that is false has none.
func (p *prometheus) await(queries ...string) {
	p.t.Helper()
	harness.Await(p.t, "what Prometheus has scraped", func() error {
		for _, query := range queries {
			if err := p.holds(query); err != nil {
				return fmt.Errorf("%s: %w", query, err)
			}
		}
		return nil
	})
}

func (p *prometheus) holds(query string) error {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	var reply struct {
		Error string
		Data  struct{ Result []any }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Data.Result) > 0 {
		return err
	}
	return fmt.Errorf("no result, with status %d %s", response.StatusCode, reply.Error)
}
