package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/internal/natsimport"
	"github.com/flotillamq/flotilla/proto"
)

// consumerAllowance is what each consumer adds to the time that opening its stream may take.
const consumerAllowance = 200 * time.Millisecond

// defaultQuiet is long enough to notice most clients that still run.
const defaultQuiet = 5 * time.Second

func (a *app) importGroup() *cobra.Command {
	return Group("import", "Copy streams from another system", "  flotilla import nats --from nats://old-1:4222", a.importNATS())
}

type importFlags struct {
	access  natsimport.Access
	options natsimport.Options
	dryRun  bool
}

func (a *app) importNATS() *cobra.Command {
	var f importFlags
	cmd := a.command(&cobra.Command{
		Use:   "nats",
		Short: "Copy streams and durable consumers from a running NATS cluster",
		Long: `Copy streams, with their sequences, times and headers, and durable consumers, with
their ack floors. It only reads from NATS. A copy takes no traffic until it is
opened, and none is opened until every original has rested for --quiet-for. So
copy ahead with --keep-closed, stop the clients, and run the command again without
it. A run that was interrupted goes on from where it stopped.

Secrets come from files, or from NATS_USER and NATS_PASSWORD, or NATS_TOKEN.`,
		Example: `  flotilla import nats --from nats://old-1:4222 --dry-run
  flotilla import nats --from nats://old-1:4222 --keep-closed
  flotilla import nats --from nats://old-1:4222 --stream ORDERS --replicas 3`,
	}, func(c *call) error { return importNATS(c, &f) })
	flags := cmd.Flags()
	flags.StringVar(&f.access.URL, "from", "", "NATS servers, as `URL[,URL]` (default: $NATS_URL)")
	flags.StringSliceVar(&f.options.Streams, "stream", nil, "copy only the stream with this `name`; may be repeated")
	flags.StringSliceVar(&f.options.Excluded, "exclude", nil, "leave out the stream with this `name`; may be repeated")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only say what would be copied, and what cannot be")
	flags.BoolVar(&f.options.KeepClosed, "keep-closed", false, "copy the messages so far, and open nothing")
	flags.DurationVar(&f.options.QuietFor, "quiet-for", defaultQuiet, "how long the originals must go unused before the copies open")
	flags.IntVar(&f.options.Replicas, "replicas", 0, "give every stream `n` replicas (default: its own, or as many as fit)")
	flags.BoolVar(&f.options.IgnorePlacement, "ignore-placement", false, "drop the streams' placement tags and cluster names")
	flags.StringVar(&f.access.CredsFile, "creds", "", "a credentials `file` (default: $NATS_CREDS)")
	flags.StringVar(&f.access.NKeyFile, "nkey", "", "a `file` that holds an NKey seed (default: $NATS_NKEY)")
	flags.StringVar(&f.access.CAFile, "tls-ca", "", "a `file` of authorities to trust (default: $NATS_CA)")
	flags.StringVar(&f.access.CertFile, "tls-cert", "", "a client certificate `file` (default: $NATS_CERT)")
	flags.StringVar(&f.access.KeyFile, "tls-key", "", "that certificate's key `file` (default: $NATS_KEY)")
	flags.BoolVar(&f.access.TLSFirst, "tls-first", false, "start TLS before the server's greeting")
	flags.StringVar(&f.access.Domain, "domain", "", "the JetStream domain's `name`")
	flags.StringVar(&f.access.InboxPrefix, "inbox-prefix", "", "the `prefix` of reply subjects, if the user may not use _INBOX")
	return cmd
}

// complete checks the flags, and adds what the environment says.
func (f *importFlags) complete(c *call) error {
	access, changed := &f.access, c.cmd.Flags().Changed
	switch {
	case strings.Contains(access.URL, "@"):
		return errors.New("--from cannot hold credentials, which other users of this machine could read; set NATS_USER and NATS_PASSWORD, or NATS_TOKEN")
	case changed("from") && access.URL == "":
		return errors.New("--from is empty")
	case changed("stream") && len(f.options.Streams) == 0:
		return errors.New("--stream is empty")
	case f.options.QuietFor < 0:
		return errors.New("--quiet-for cannot be negative")
	}
	for variable, value := range map[string]*string{
		"NATS_URL": &access.URL, "NATS_USER": &access.User, "NATS_PASSWORD": &access.Password, "NATS_TOKEN": &access.Token,
		"NATS_CREDS": &access.CredsFile, "NATS_NKEY": &access.NKeyFile,
		"NATS_CA": &access.CAFile, "NATS_CERT": &access.CertFile, "NATS_KEY": &access.KeyFile,
	} {
		*value = cmp.Or(*value, os.Getenv(variable))
	}
	if access.URL == "" {
		return UsageError(c.cmd, errors.New("name the NATS cluster with --from or NATS_URL"))
	}
	access.Timeout, access.RetryFor = c.timeout, c.retryFor
	return checkReplicasFlag(c, f.options.Replicas)
}

func importNATS(c *call, f *importFlags) error {
	if err := f.complete(c); err != nil {
		return err
	}
	// A wrong address or tenant should fail now, and not be ridden out as an outage.
	held, err := c.api.Streams(c.ctx, admin.ListOptions{})
	if err != nil {
		return err
	}
	for _, s := range held.Streams {
		if s.Importing {
			f.options.Unfinished = append(f.options.Unfinished, s.Name)
		}
	}
	origin, err := natsimport.Connect(f.access)
	if err != nil {
		return err
	}
	defer origin.Close()
	j := &importJob{call: c}
	j.importer = natsimport.New(origin, j.take, f.options)
	if err := j.perform("Checking", "nothing has changed", j.importer.Plan); err != nil {
		return err
	}
	plan := j.importer.Report()
	if slices.ContainsFunc(plan.Streams, func(s natsimport.Stream) bool { return len(s.Problems) > 0 }) {
		return errors.Join(showOwn(c, plan, renderImport("")),
			errors.New("some streams cannot be imported, so nothing was copied; mend them, or leave them out with --exclude"))
	}
	if f.dryRun {
		return showOwn(c, plan, renderImport("Nothing was copied. Would import"))
	}
	return j.run(plan, f.options.KeepClosed)
}

// importJob is an import under way.
type importJob struct {
	call     *call
	importer *natsimport.Importer
	setback  atomic.Pointer[setback]
}

func (j *importJob) run(plan natsimport.Report, keepClosed bool) error {
	const resume = "run the command again to go on"
	var foreign []string
	for _, s := range plan.Streams {
		if s.Copy.Stage == proto.CopyForeign {
			foreign = append(foreign, s.Name)
		}
	}
	if len(foreign) > 0 {
		err := j.call.confirm("delete the unfinished copies of %s, which do not match the streams that NATS now has", strings.Join(foreign, ", "))
		if err != nil {
			return err
		}
	}
	err := j.perform("Importing", resume, j.importer.Run)
	switch report := j.importer.Report(); {
	case errors.Is(err, natsimport.ErrInUse):
		return errors.Join(showOwn(j.call, report, renderImport("Copied, but not opened:")), fmt.Errorf("%w; stop their clients, and %s", err, resume))
	case err != nil:
		return err
	case keepClosed:
		return showOwn(j.call, report, renderImport("To open them, stop the clients and run this again without --keep-closed. Copied"))
	default:
		return showOwn(j.call, report, renderImport("Imported"))
	}
}

func (j *importJob) perform(title, interrupted string, work func(context.Context) error) error {
	return j.call.perform(job{
		title: title, interrupted: interrupted,
		run: func(c *call) error { return work(c.ctx) },
		measure: func(*call) (display.Step, error) {
			if s := j.setback.Load(); s.fresh() {
				return display.Step{Text: retryingText(s.err)}, nil
			}
			done, total := j.importer.Progress()
			return display.Step{Done: done, Total: total, Text: display.Count(done) + " of " + display.Plural(total, "message")}, nil
		},
	})
}

// take is the importer's target.
func (j *importJob) take(ctx context.Context, step *proto.Import) (*proto.ImportState, error) {
	encoded := admin.ImportStep{Body: proto.Encode(step), Wait: time.Duration(len(step.Consumers)) * consumerAllowance}
	var state admin.ImportState
	c := j.call.with(ctx)
	err := c.persist(func() (err error) {
		state, err = c.api.Import(c.ctx, encoded)
		return err
	}, func(err error) { j.setback.Store(&setback{err, time.Now()}) })
	if errors.Is(err, admin.ErrRefused) && !hasCause(err) {
		return nil, proto.Errorf(proto.Code(admin.ErrorCode(err)), "%v", err)
	}
	return &proto.ImportState{Stage: proto.CopyStage(state.Stage), Replicas: state.Replicas, Messages: state.Messages, LastSeq: state.LastSeq}, err
}

// renderImport ends with the totals after a summary, unless that is empty.
func renderImport(summary string) func(*display.Page, natsimport.Report) {
	return func(page *display.Page, r natsimport.Report) {
		for _, name := range r.Orphans {
			page.Line(`%s is an unfinished copy of a stream that NATS does not have; "flotilla stream rm %s" removes it.`, name, name)
		}
		if len(r.Streams) == 0 {
			page.Line("NATS has no streams to import.")
			return
		}
		var messages uint64
		page.Row("STREAM", "MESSAGES", "CONSUMERS", "COPY", "COPIED", "REPLICAS")
		for _, s := range r.Streams {
			page.Row(s.Name, display.Count(s.Messages), display.Count(s.Consumers),
				cmp.Or(string(s.Copy.Stage), "refused"), display.Count(s.Copy.Messages), display.Count(s.Copy.Replicas))
			messages += s.Messages
		}
		page.Gap()
		for _, s := range r.Streams {
			for _, problem := range s.Problems {
				page.Line("%s cannot be imported: %s", s.Name, problem)
			}
			for _, note := range s.Notes {
				page.Line("%s: %s", s.Name, note)
			}
		}
		if summary != "" {
			page.Line("%s %s, %s.", summary, display.Plural(len(r.Streams), "stream"), display.Plural(messages, "message"))
		}
	}
}
