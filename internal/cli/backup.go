package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli/display"
)

// maxDownloads bounds the tries at a backup that keeps breaking off, as one of
// damaged data would.
const maxDownloads = 3

func (a *app) backup() *cobra.Command {
	return Group("backup", "Back up streams to a file, and restore them", `  flotilla backup create cluster.backup
  flotilla backup restore cluster.backup`, a.backupCreate(), a.backupCheck(), a.backupRestore())
}

func (a *app) backupCreate() *cobra.Command {
	var stream string
	cmd := a.command(&cobra.Command{
		Use:   "create FILE",
		Short: "Back up the whole cluster, or one stream, while it runs",
		Long: `Back up the whole cluster, or one stream, with consumers and their positions. The
archive is written beside FILE, read back and verified, and only then named FILE.
A file that is already there is replaced only after asking. A node with an
encryption key encrypts the archive, and a restore then needs that key. Otherwise
a backup of the whole cluster holds the tenants' secret keys in the clear.`,
		Example: `  flotilla backup create cluster.backup
  flotilla backup create orders.backup --stream ORDERS`,
	}, func(c *call) error { return createBackup(c, c.args[0], stream) })
	a.nameFlag(cmd, &stream, "stream", "STREAM", "back up only the stream with this `name`")
	return cmd
}

func createBackup(c *call, path, stream string) error {
	switch {
	case c.cmd.Flags().Changed("stream") && stream == "":
		return errors.New("--stream is empty")
	case stream == "" && c.tenant != "":
		return errors.New("without --stream a backup holds every tenant, so --tenant does not apply")
	}
	if err := probeBackup(c, stream); err != nil {
		return err
	}
	replace, err := occupied(path)
	if err == nil && replace {
		err = c.confirm("overwrite %s", path)
	}
	if err != nil {
		return err
	}

	c, stop := c.interruptible() // the draft is removed, whenever the signal comes
	defer stop()
	draft, err := newDraft(path)
	if err != nil {
		return err
	}
	defer draft.discard()
	if err := download(c, stream, draft.File); err != nil {
		return err
	}
	checked, err := checkArchive(c, draft.File, nil)
	if err != nil {
		return fmt.Errorf("the backup was not verified, and is not kept: %w", err)
	}
	if err := draft.publish(replace); err != nil {
		return err
	}
	return showOwn(c, checked, renderChecked(fmt.Sprintf("Wrote and verified %s (%s)", path, display.Bytes(checked.bytes))))
}

// probeBackup has a wrong address fail now, and not be ridden out as an outage.
func probeBackup(c *call, stream string) (err error) {
	if stream == "" {
		_, err = c.api.Cluster(c.ctx)
	} else {
		_, err = c.api.Stream(c.ctx, stream)
	}
	return err
}

func openBackup(c *call, stream string) (io.ReadCloser, error) {
	if stream == "" {
		return c.api.BackupCluster(c.ctx)
	}
	return c.api.BackupStream(c.ctx, stream)
}

func download(c *call, stream string, file *os.File) error {
	var received atomic.Uint64
	downloads := 0
	save := func(c *call) error {
		body, err := openBackup(c, stream)
		if err != nil {
			return err
		}
		defer body.Close()
		received.Store(0)
		if err := file.Truncate(0); err != nil {
			return err
		}
		_, err = io.Copy(io.NewOffsetWriter(file, 0), meteredReader{c.ctx, body, &received})
		if downloads++; downloads >= maxDownloads && transient(err) {
			return fmt.Errorf("the backup broke off %d times, and the node's log may say why: %s", downloads, err.Error())
		}
		return err
	}
	return c.perform(job{
		title: "Backing up", repeatable: true, interrupted: "no backup was kept",
		run: save,
		measure: func(*call) (display.Step, error) {
			return display.Step{Text: display.Bytes(received.Load()) + " received"}, nil
		},
	})
}
