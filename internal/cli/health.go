package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

// verdict is what health prints for --json.
type verdict struct {
	Healthy  bool     `json:"healthy"`
	Leader   string   `json:"leader"`
	Problems []string `json:"problems"`
}

func (a *app) health() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "health",
		Short: "Say in one line whether the cluster is healthy, and fail if not",
		Long: `Say in one line whether the cluster is healthy, and fail if not. It is healthy when
it has a meta leader, every node is online with a working disk, and "doctor" has
no critical finding.`,
		Example: `  flotilla health
  until flotilla health; do sleep 1; done`,
	}, health)
}

func health(c *call) error {
	cluster, err := c.api.Cluster(c.ctx)
	if err != nil {
		return err
	}
	findings, err := c.api.Findings(c.ctx)
	if err != nil {
		return err
	}
	problems := problemsOf(cluster, findings)
	v := verdict{Healthy: len(problems) == 0, Leader: cluster.Leader, Problems: problems}
	err = showOwn(c, v, func(page *display.Page, v verdict) {
		if v.Healthy {
			page.Line("Healthy: %s online, and %s leads.", display.Plural(len(cluster.Nodes), "node"), v.Leader)
		}
	})
	if err != nil || v.Healthy {
		return err
	}
	more := ""
	if len(problems) > 1 {
		more = fmt.Sprintf(", and %d more", len(problems)-1)
	}
	return fmt.Errorf(`unhealthy: %s%s; see "flotilla doctor"`, problems[0], more)
}

func problemsOf(cluster admin.Cluster, findings []admin.Finding) []string {
	problems := []string{}
	if cluster.Leader == "" {
		problems = append(problems, "there is no meta leader")
	}
	for _, n := range cluster.Nodes {
		if !n.Online {
			problems = append(problems, n.Name+" is offline")
		} else if !n.Healthy {
			problems = append(problems, n.Name+" has no working disk")
		}
	}
	for _, f := range findings {
		if f.Critical {
			problems = append(problems, f.Problem)
		}
	}
	return problems
}

func (a *app) ready() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "ready",
		Short: "Say whether a node is ready for clients, and fail if not",
		Long: `Ask a node's /readyz, and fail with the reason if it is not ready. It needs no
credentials, and another node's absence does not fail it, so it suits a container's
health check. Of several servers, one that is ready is enough.`,
		Example: "  flotilla ready --server 127.0.0.1:9091",
	}, func(c *call) error {
		if err := c.api.Ready(c.ctx); err != nil {
			return err
		}
		return c.say("Ready.")
	})
}

func (a *app) doctor() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong with the cluster, and say what mends it",
		Long: `Look for lost quorums, damaged or lagging replicas, skewed leaders, shortages of disk
or memory, unfinished upgrades and stuck consumers, and print each finding with its
remedy. It works without a quorum, changes nothing, and fails if it finds anything.`,
		Example: "  flotilla doctor",
	}, func(c *call) error {
		findings, err := c.api.Findings(c.ctx)
		if err != nil {
			return err
		}
		if err := show(c, findings, renderFindings); err != nil || len(findings) == 0 {
			return err
		}
		return errors.New("found " + display.Plural(len(findings), "problem"))
	})
}

func renderFindings(page *display.Page, findings []admin.Finding) {
	if len(findings) == 0 {
		page.Line("Nothing is wrong.")
	}
	for i, severity := range []string{"CRITICAL", "WARNING"} {
		for _, f := range findings {
			if f.Critical == (i == 0) {
				page.Line("%-8s  %s", severity, f.Problem)
				page.Line("%-8s  %s", "  remedy", f.Remedy)
				page.Gap()
			}
		}
	}
}

func (a *app) stats() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "stats",
		Short:   "Count the cluster's streams and messages, and each node's share",
		Example: "  flotilla stats",
	}, func(c *call) error {
		stats, err := c.api.Stats(c.ctx)
		if err != nil {
			return err
		}
		return show(c, stats, renderStats)
	})
}

func renderStats(page *display.Page, s admin.Stats) {
	page.Field("Streams", display.Count(s.Streams))
	page.Field("Consumers", display.Count(s.Consumers))
	page.Field("Messages", display.Count(s.Messages))
	page.Field("Size", display.Bytes(s.Bytes))
	page.Gap()
	page.Row("NODE", "STATE", "LEADERS", "REPLICAS", "STORED", "FREE", "ENCRYPTION")
	for _, n := range s.Nodes {
		var leaders, stored string
		if n.Online {
			leaders, stored = display.Count(n.Leaders), display.Bytes(n.Bytes)
		}
		page.Row(n.Name, nodeState(n.Node), leaders, display.Count(n.Replicas), stored, freeSpace(n.Node), encryptionState(n.Encryption))
	}
}
