package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli"
	"github.com/flotillamq/flotilla/internal/setup"
)

const defaultSetupDir = "flotilla-cluster"

func newInitCommand() *cobra.Command {
	var c setup.Cluster
	cmd := &cobra.Command{
		Use:   "init NODE NODE NODE...",
		Short: "Make the keys, certificates and settings of a secure cluster",
		Long: `Make a certificate authority, a cluster key, an encryption key and an admin
token, and for each node a certificate and settings that pass --production.
Nothing is started, and nothing is overwritten.

A NODE is NAME=HOST[,HOST...], or a host that is also the name. Its certificate
covers all those DNS names and IP addresses, and others are told to dial the
first. Nodes that share a host count up from the given ports.`,
		Example: `  flotilla init a.internal b.internal c.internal
  flotilla init a=10.0.0.1,mq.example b=10.0.0.2,mq.example c=10.0.0.3,mq.example

  # On this machine
  flotilla init --dir trial a=127.0.0.1 b=127.0.0.1 c=127.0.0.1`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.Dir, "dir", defaultSetupDir, "the `directory` to write, which must be missing or empty")
	flags.StringVar(&c.ConfigDir, "config-dir", "", "the `directory` on the nodes' machines that their files will be copied to (default: /etc/flotilla, or in place on loopback)")
	flags.StringVar(&c.DataDir, "data-dir", "", "the `directory` on the nodes' machines for their data (default: /var/lib/flotilla, or in --dir on loopback)")
	life := lifeFlag(cmd)
	flags.Uint16Var(&c.Ports.NATS, "nats-port", 4222, "the NATS `port`")
	flags.Uint16Var(&c.Ports.Queue, "queue-port", 5672, "the MelonMQ `port`")
	flags.Uint16Var(&c.Ports.SQS, "sqs-port", 9324, "the SQS `port`")
	flags.Uint16Var(&c.Ports.HTTP, "http-port", 9090, "the HTTP `port`")
	flags.Uint16Var(&c.Ports.Cluster, "cluster-port", 6222, "the cluster `port`")
	cmd.RunE = advising(func(args []string) (string, error) {
		for _, arg := range args {
			n, err := setup.ParseNode(arg)
			if err != nil {
				return "", err
			}
			c.Nodes = append(c.Nodes, n)
		}
		c.ValidFor = life()
		return setup.Init(c)
	})
	return cmd
}

func newCertCommand() *cobra.Command {
	node := issuing(&cobra.Command{
		Use:   "node NAME[=HOST,...]",
		Short: "Issue or renew a node's certificate",
		Example: `  flotilla cert node d=10.0.0.4,mq.example
  flotilla cert node a --renew    # for the same hosts`,
	}, func(issuer setup.Issuer, arg string) (string, error) {
		n, err := setup.ParseNode(arg)
		if err != nil {
			return "", err
		}
		return issuer.Node(n)
	})
	client := issuing(&cobra.Command{
		Use:     "client NAME",
		Short:   "Issue or renew a certificate that a client can log in with",
		Example: "  flotilla cert client billing --days 90",
	}, setup.Issuer.Client)
	return cli.Group("cert", `Issue certificates from the authority that "flotilla init" made`, "  flotilla cert client billing", node, client)
}

// issuing completes a command that issues the certificate which its argument names.
func issuing(cmd *cobra.Command, issue func(setup.Issuer, string) (string, error)) *cobra.Command {
	var issuer setup.Issuer
	cmd.Flags().StringVar(&issuer.Dir, "dir", defaultSetupDir, "the `directory` that \"flotilla init\" wrote")
	cmd.Flags().BoolVar(&issuer.Renew, "renew", false, "replace the certificate of that name, and its key")
	life := lifeFlag(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cli.UsageError(cmd, errors.New("NAME is missing"))
		}
		return noArguments(cmd, args[1:])
	}
	cmd.RunE = advising(func(args []string) (string, error) {
		issuer.ValidFor = life()
		return issue(issuer, args[0])
	})
	return cmd
}

func lifeFlag(cmd *cobra.Command) func() time.Duration {
	days := cmd.Flags().Uint16("days", 365, "the `number` of days that a certificate lasts")
	return func() time.Duration { return time.Duration(*days) * setup.Day }
}

// advising prints what run returns.
func advising(run func(args []string) (advice string, _ error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		advice, err := run(args)
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), advice)
		}
		return err
	}
}
