package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
)

func (a *app) backupRestore() *cobra.Command {
	var replicas int
	cmd := a.command(&cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup's streams and consumers into the cluster",
		Long: `Verify a backup, and put its streams and consumers into the cluster, which may be
of another size. A restore never overwrites: if one of the streams exists, the
whole archive is refused before anything changes. Streams return to their own
tenants, unless --tenant names another. An encrypted backup is opened by the node,
which must have its key.`,
		Example: `  flotilla backup restore cluster.backup
  flotilla backup restore cluster.backup --replicas 1`,
	}, func(c *call) error { return restore(c, c.args[0], replicas) })
	cmd.Flags().IntVar(&replicas, "replicas", 0, "give every stream `n` replicas (default: its own, or as many as fit)")
	return cmd
}

func checkReplicasFlag(c *call, replicas int) error {
	if c.cmd.Flags().Changed("replicas") && (replicas < 1 || replicas > proto.MaxReplicas) {
		return fmt.Errorf("--replicas must be from 1 to %d", proto.MaxReplicas)
	}
	return nil
}

func restore(c *call, path string, replicas int) error {
	if err := checkReplicasFlag(c, replicas); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	checked, err := checkArchive(c, file, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	before, err := c.api.Stats(c.ctx)
	if err != nil && admin.ErrorCode(err) != admin.CodeForbidden { // a tenant's admin sees only the upload's progress
		return err
	}

	upload := &meteredFile{file: file}
	const unsure = `"flotilla stream ls" shows what was restored`
	var result admin.Restored
	err = c.perform(job{
		title: "Restoring", interrupted: unsure,
		run: func(c *call) (err error) {
			result, err = c.api.Restore(c.ctx, upload, admin.RestoreOptions{Replicas: replicas})
			return err
		},
		measure: func(c *call) (display.Step, error) {
			if done := upload.reached.Load(); done < checked.bytes {
				return transferred(done, checked.bytes), nil
			}
			now, err := c.api.Stats(c.ctx)
			if checked.Unopened {
				return display.Step{Text: "about " + display.Plural(now.Messages-min(now.Messages, before.Messages), "message")}, err
			}
			return loaded(before.Messages, now.Messages, messagesIn(checked.Restored)), err
		},
	})
	if errors.Is(err, admin.ErrOutcomeUnknown) {
		return fmt.Errorf("%w; %s", err, unsure)
	} else if err != nil {
		return err
	}
	return show(c, result, renderArchive("Restored "+path))
}

// loaded is an estimate, since other streams grow and shrink meanwhile.
func loaded(before, now, total uint64) display.Step {
	done := min(now-min(now, before), total)
	return display.Step{Done: done, Total: total, Text: fmt.Sprintf("about %s of %s", display.Count(done), display.Plural(total, "message"))}
}
