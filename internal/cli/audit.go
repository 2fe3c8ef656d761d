package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

const auditBatch = 1000

// auditReader prints the records that its filters let through.
type auditReader struct {
	next                  admin.AuditOptions
	action, actor, target string
	failed, follow        bool
	count, shown          uint64
}

func (a *app) audit() *cobra.Command {
	r := auditReader{next: admin.AuditOptions{Limit: auditBatch}}
	var since string
	cmd := a.command(&cobra.Command{
		Use:   "audit",
		Short: "Show who did what, and when",
		Long: `Print the audit log, oldest first. An admin of the cluster sees all of it, or with
--tenant that tenant's part; a tenant's admin sees its own. With --json, each record
is one line.`,
		Example: `  flotilla audit --since 1h
  flotilla audit --tenant acme --action stream
  flotilla audit --action login --failed --since 0s --follow`,
	}, func(c *call) (err error) {
		if c.cmd.Flags().Changed("since") {
			if r.next.Since, err = parseSince(since); err != nil {
				return err
			}
		}
		c, stop := c.interruptible()
		defer stop()
		if err := r.read(c); !r.follow || c.ctx.Err() == nil {
			return err
		}
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&since, "since", "", "begin at this RFC 3339 `time`, or this long ago, such as 2h or 7d")
	flags.Uint64Var(&r.next.From, "from", 0, "begin at this `sequence`")
	flags.StringVar(&r.action, "action", "", "show only this `action`, such as stream.delete, or a family, such as stream")
	flags.StringVar(&r.actor, "actor", "", "show only what the credential with this `name` did")
	flags.StringVar(&r.target, "target", "", "show only what was done to the thing with this `name`")
	flags.BoolVar(&r.failed, "failed", false, "show only what was refused or failed")
	flags.BoolVarP(&r.follow, "follow", "f", false, "go on with new records, until Ctrl-C")
	flags.Uint64Var(&r.count, "count", 0, "exit after `n` records")
	cmd.MarkFlagsMutuallyExclusive("since", "from")
	return cmd
}

func parseSince(text string) (time.Time, error) {
	var ago span
	if ago.Set(text) == nil {
		return time.Now().Add(-time.Duration(ago)), nil
	}
	since, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return since, errors.New("--since takes a duration, such as 2h or 7d, or a time, such as 2030-01-02T15:04:05Z")
	}
	return since, nil
}

func (r *auditReader) read(c *call) error {
	for {
		page, err := r.fetch(c)
		if err == nil {
			err = r.print(c, page.Records)
		}
		if err != nil || r.finished() || !page.More && !r.follow {
			return err
		}
		if r.next.From = page.Next; !page.More {
			if err := c.pause(); err != nil {
				return err
			}
		}
	}
}

func (r *auditReader) finished() bool { return r.count > 0 && r.shown == r.count }

// fetch rides out a lost server only to follow the log.
func (r *auditReader) fetch(c *call) (page admin.AuditPage, err error) {
	if !r.follow {
		return c.api.Audit(c.ctx, r.next)
	}
	err = c.persistAloud(func() (err error) {
		page, err = c.api.Audit(c.ctx, r.next)
		return err
	})
	return page, err
}

func (r *auditReader) wants(record admin.AuditRecord) bool {
	return (r.action == "" || strings.HasPrefix(record.Action+".", r.action+".")) &&
		(r.actor == "" || record.Actor == r.actor) &&
		(r.target == "" || strings.HasPrefix(record.Target+"/", r.target+"/")) &&
		(!r.failed || record.Outcome != "ok")
}

// print takes the records of the latest reply.
func (r *auditReader) print(c *call, records []admin.AuditRecord) error {
	var reply struct{ Records []json.RawMessage }
	if err := json.Unmarshal(c.latestReply(), &reply); err != nil {
		return fmt.Errorf("read the records: %w", err)
	}
	var page display.Page
	for i, record := range records {
		if r.finished() || !r.wants(record) {
			continue
		}
		if r.shown++; !c.json {
			renderRecord(&page, record, r.shown == 1)
		} else if err := c.printJSON(reply.Records[i]); err != nil {
			return err
		}
	}
	return page.Print(c.cmd.OutOrStdout())
}

func renderRecord(page *display.Page, r admin.AuditRecord, first bool) {
	if first {
		page.Row("SEQ", "TIME", "TENANT", "ACTOR", "VIA", "REMOTE", "ACTION", "OUTCOME", "COUNT", "TARGET")
	}
	actor := r.Actor
	if actor != "" && r.ActorTenant != r.Tenant {
		actor += "@" + r.ActorTenant
	}
	// The target is last, since a client chooses it, and it may have spaces that pass for columns.
	page.Row(fmt.Sprint(r.Seq), r.Time.UTC().Format(time.RFC3339), r.Tenant, actor, r.Door, r.Remote,
		r.Action, r.Outcome, display.Count(cmp.Or(r.Count, 1)), r.Target)
}
