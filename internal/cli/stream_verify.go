package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/cli/display"
)

func (a *app) streamVerify() *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "verify STREAM",
		Short: "Compare a stream's replicas, and fail unless all are the same",
		Long: `Have every replica hash its messages and consumer state at one log index. The
command fails if the hashes differ, or if a replica gives none.`,
		Example: "  flotilla stream verify ORDERS",
	}, func(c *call) error { return verify(c, c.args[0]) })
}

func verify(c *call, name string) error {
	v, err := fetchVerification(c, name)
	if err != nil {
		return err
	}
	err = show(c, v, func(page *display.Page, v admin.Verification) {
		page.Row("NODE", "HASH")
		for _, replica := range v.Replicas {
			page.Row(replica.Node, cmp.Or(replica.Hash, "none: "+replica.Error))
		}
		if v.Consistent {
			page.Gap()
			page.Line("%s is consistent at log index %d.", name, v.Index)
		}
	})
	if err != nil || v.Consistent {
		return err
	}
	hashes := map[string]bool{}
	for _, replica := range v.Replicas {
		if replica.Hash != "" {
			hashes[replica.Hash] = true
		}
	}
	if len(hashes) > 1 {
		return fmt.Errorf("the replicas of %s differ at log index %d", name, v.Index)
	}
	return fmt.Errorf("%s is not verified: not every replica gave a hash", name)
}

// fetchVerification has a timeout only if one is asked for, since it reads the whole stream.
func fetchVerification(c *call, name string) (admin.Verification, error) {
	if !c.flags.Changed("timeout") {
		return c.api.VerifyStream(c.ctx, name)
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	v, err := c.api.VerifyStream(ctx, name)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %v", c.timeout)
	}
	return v, err
}
