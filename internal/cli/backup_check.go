package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/store/seal"
)

// checkedArchive is what the client can tell of a file.
type checkedArchive struct {
	admin.Restored
	KeyID string `json:"key_id,omitempty"` // if it is encrypted
	// Unopened means that, for want of the key, only its checksums were verified.
	Unopened bool `json:"unopened,omitempty"`

	bytes uint64
}

func (a *app) backupCheck() *cobra.Command {
	var keyFile string
	cmd := a.command(&cobra.Command{
		Use:   "check FILE",
		Short: "Verify a backup and list what it holds, without a server",
		Long: `Verify a backup and list what it holds, without a server. An encrypted one is
listed only with --encryption-key-file. Without that, its checksums still show
whether it is damaged or cut short.`,
		Example: `  flotilla backup check cluster.backup
  flotilla backup check cluster.backup --encryption-key-file encryption.key`,
	}, func(c *call) error { return checkBackup(c, c.args[0], keyFile) })
	cmd.Flags().StringVar(&keyFile, "encryption-key-file", "", "open an encrypted backup with the keys in this `file`, one a line")
	return cmd
}

func checkBackup(c *call, path, keyFile string) error {
	var ring *seal.Ring
	if c.cmd.Flags().Changed("encryption-key-file") {
		keys, err := config.ReadKeys(keyFile)
		if err != nil {
			return fmt.Errorf("--encryption-key-file: %w", err)
		}
		ring = seal.NewRing(keys.Bytes()...)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	checked, err := checkArchive(c, file, ring)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return showOwn(c, checked, renderChecked(path+" is sound"))
}

// checkArchive verifies a file from its start. With nil keys, it leaves an encrypted one unopened.
func checkArchive(c *call, file *os.File, keys *seal.Ring) (checked checkedArchive, err error) {
	info, err := file.Stat()
	if err != nil {
		return checked, err
	}
	if !info.Mode().IsRegular() {
		return checked, errors.New("not a regular file")
	}
	checked = checkedArchive{Restored: admin.Restored{Streams: []admin.RestoredStream{}}, bytes: uint64(info.Size())}
	var read atomic.Uint64
	err = c.perform(job{
		title: "Checking", interrupted: "nothing has changed",
		run: func(c *call) error {
			return checked.read(bufio.NewReader(meteredReader{c.ctx, io.NewSectionReader(file, 0, info.Size()), &read}), keys)
		},
		measure: func(*call) (display.Step, error) { return transferred(read.Load(), checked.bytes), nil },
	})
	return checked, err
}

func (a *checkedArchive) read(from *bufio.Reader, keys *seal.Ring) error {
	encrypted, err := seal.IsStream(from)
	if err != nil {
		return err
	}
	if !encrypted {
		return a.list(from)
	}
	sealed, err := seal.NewReader(from)
	if err != nil {
		return err
	}
	if a.KeyID, a.Unopened = sealed.Key.String(), keys == nil; a.Unopened {
		return sealed.Check()
	}
	if err := sealed.Unlock(keys); err != nil {
		return err
	}
	return a.list(sealed)
}

func (a *checkedArchive) list(from io.Reader) error {
	held, err := archive.Check(from)
	if err == nil {
		a.Restored = listingOf(held)
	}
	return err
}

func renderChecked(summary string) func(*display.Page, checkedArchive) {
	return func(page *display.Page, a checkedArchive) {
		if a.Unopened {
			page.Line("%s, by its checksums. It is encrypted with key %s; \"flotilla backup check --encryption-key-file\" lists it.", summary, a.KeyID)
			return
		}
		if renderArchive(summary)(page, a.Restored); a.KeyID != "" {
			page.Line("It is encrypted with key %s.", a.KeyID)
		}
	}
}
