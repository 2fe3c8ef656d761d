package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/client/admin"
)

// The secrets have no flags, which other users of the machine could read.
const (
	tokenVariable    = "FLOTILLA_TOKEN"
	passwordVariable = "FLOTILLA_PASSWORD"
)

// setting is a flag with a variable behind it.
type setting struct{ flag, variable, usage string }

var (
	tokenFile = setting{"token-file", "FLOTILLA_TOKEN_FILE", "log in with the token in this `file`, rather than $" + tokenVariable}
	userName  = setting{"user", "FLOTILLA_USER", "log in with this `name`, and $" + passwordVariable}
	caFile    = setting{"ca-file", "FLOTILLA_CA_FILE", "use https, and trust only the authorities in this PEM `file`"}
	certFile  = setting{"cert-file", "FLOTILLA_CERT_FILE", "use https, and show the client certificate in this PEM `file`"}
	keyFile   = setting{"key-file", "FLOTILLA_KEY_FILE", "the certificate's private key, if it has a `file` of its own"}

	loginSettings = []setting{tokenFile, userName, caFile, certFile, keyFile}
)

func loginFlags(flags *pflag.FlagSet) {
	for _, s := range loginSettings {
		flags.String(s.flag, "", s.usage+" (default: $"+s.variable+")")
	}
}

func (a *app) valueOf(s setting) string {
	return cmp.Or(a.flags.Lookup(s.flag).Value.String(), strings.TrimSpace(os.Getenv(s.variable)))
}

// logIn gives config its credentials and its TLS.
func (a *app) logIn(config *admin.Config) (err error) {
	// An empty flag is likely a script's unset variable, and must not fall back on other credentials.
	for _, s := range loginSettings {
		if flag := a.flags.Lookup(s.flag); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", s.flag)
		}
	}
	if err := a.chooseCredentials(config); err != nil {
		return err
	}
	config.TLS, err = a.loadTLS()
	return err
}

// chooseCredentials lets a flag beat all variables, and otherwise does not guess.
func (a *app) chooseCredentials(config *admin.Config) (err error) {
	token, file, user := strings.TrimSpace(os.Getenv(tokenVariable)), a.valueOf(tokenFile), a.valueOf(userName)
	switch fileFlag, userFlag := a.flags.Changed(tokenFile.flag), a.flags.Changed(userName.flag); {
	case fileFlag && userFlag:
		return fmt.Errorf("give either --%s or --%s", tokenFile.flag, userName.flag)
	case fileFlag:
		token, user = "", ""
	case userFlag:
		token, file = "", ""
	case token != "" && file != "", token+file != "" && user != "":
		return fmt.Errorf("set only one of %s, %s and %s", tokenVariable, tokenFile.variable, userName.variable)
	}
	switch {
	case file != "":
		config.Token, err = readToken(file)
	case user != "":
		if config.User, config.Password = user, os.Getenv(passwordVariable); config.Password == "" {
			err = fmt.Errorf("the user needs a password in %s", passwordVariable)
		}
	default:
		config.Token = token
	}
	return err
}

// readToken takes the first of the file, as a node does with its own.
func readToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		// The path may be a token that was given by mistake.
		return "", fmt.Errorf("cannot read the token file: %w", errors.Unwrap(err))
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line, nil
		}
	}
	return "", fmt.Errorf("%s holds no token", path)
}

// loadTLS returns nil if nothing is said of it.
func (a *app) loadTLS() (*tls.Config, error) {
	ca, cert, key := a.valueOf(caFile), a.valueOf(certFile), a.valueOf(keyFile)
	switch {
	case key != "" && cert == "":
		return nil, fmt.Errorf("--%s needs --%s", keyFile.flag, certFile.flag)
	case ca == "" && cert == "":
		return nil, nil
	}
	config := new(tls.Config)
	if ca != "" {
		text, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("cannot read the authorities: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", ca)
		}
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, fmt.Errorf("cannot load the client certificate %s: %w", cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
