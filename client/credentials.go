package client

import (
	"context"

	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// Credentials are a user name and a password, or else a token. With neither, the client
// is who its TLS certificate says, or a guest.
type Credentials struct {
	Username, Password string
	Token              string
}

func (c Credentials) auth() (queuewire.Auth, *fault.Error) {
	switch {
	case c.Token != "" && c.Username+c.Password != "":
		return queuewire.Auth{}, badRequest("the credentials have both a token and a user name or password: keep one")
	case c.Token != "":
		return queuewire.Auth{Password: c.Token}, nil
	case c.Username == "" && c.Password != "":
		return queuewire.Auth{}, badRequest("the credentials have a password, but no user name")
	}
	return queuewire.Auth{Username: c.Username, Password: c.Password}, nil
}

// login returns what a Dialer asks before each login.
func (o *Options) login(e endpoint) (func(context.Context) (queuewire.Auth, *fault.Error), error) {
	fixed, err := Credentials{o.Username, o.Password, o.Token}.auth()
	switch {
	case err != nil:
		return nil, err
	case o.Credentials != nil && fixed != queuewire.Auth{}:
		return nil, badRequest("Options.Credentials is set, so Username, Password and Token must not be")
	case o.Credentials != nil:
		return o.fetchCredentials, nil
	case fixed == queuewire.Auth{}:
		fixed = queuewire.Auth{Username: e.username, Password: e.password}
	}
	return func(context.Context) (queuewire.Auth, *fault.Error) { return fixed, nil }, nil
}

func (o *Options) fetchCredentials(ctx context.Context) (queuewire.Auth, *fault.Error) {
	credentials, err := o.Credentials(ctx)
	if err != nil { // not wrapped, since it may be an Error with an outcome of its own
		return queuewire.Auth{}, fault.Unavailable("get the credentials: %v", err)
	}
	return credentials.auth()
}
