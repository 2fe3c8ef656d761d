package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/internal/config"
	"github.com/flotillamq/flotilla/proto"
)

func newHashPasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hash-password",
		Short: "Print the hash of the password on standard input",
		Long: `Read one line from standard input, and print its pbkdf2-sha256 hash, for
password_hash in a YAML file or for Users in an appsettings.json.`,
		Example: `  read -rs password && printf %s "$password" | flotilla config hash-password`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			password, err := config.ReadPassword(cmd.InOrStdin())
			if err != nil {
				return err
			}
			hash, err := auth.NewPasswords().Hash(cmd.Context(), password)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), hash)
			}
			return err
		},
	}
}

func newHashTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "hash-token",
		Short:   "Print the hash of the token on standard input",
		Long:    `Read one line from standard input, and print its hash, for token_hash in a YAML file.`,
		Example: `  openssl rand -hex 32 | tee app.token | flotilla config hash-token`,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := config.ReadToken(cmd.InOrStdin())
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), proto.TokenLogin(token))
			}
			return err
		},
	}
}
