package link

import (
	"context"
	"errors"
	"time"

	"github.com/flotillamq/flotilla/client/internal/crew"
	"github.com/flotillamq/flotilla/client/internal/fault"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// logIn sends credentials even to a node that needs none, which would take the
// client for a guest, or for its certificate.
func (d *Dialer) logIn(ctx context.Context, c *Conn, required bool) error {
	var err *fault.Error
	if c.login != (queuewire.Auth{}) {
		err = c.Ask(ctx, queuewire.TypeAuth, &c.login).Err
	} else if required {
		err = fault.Refused(string(proto.CodeUnauthenticated), "it needs a user name and a password, a token, or a certificate that it knows")
	}
	if err != nil {
		// At a login, a node cannot tell a credential that it has forgotten from a wrong one.
		if revoked := d.revoked.Load(); revoked != nil && *revoked == c.login && err.Code == string(proto.CodeUnauthenticated) {
			return fault.Refused(string(proto.CodeRevoked), "the credential has been revoked")
		}
		return err
	}
	if required {
		crew.Sleep(ctx, time.Second, c.listed) // the list was withheld until now
	}
	if c.Leaving() {
		return errors.New("the node is shutting down")
	}
	return nil
}

// noteRevocation reports whether a node's error says that the connection's login is over.
// That is not yet a refusal of the call: the next connection may have another credential.
func (c *Conn) noteRevocation(err *fault.Error) bool {
	if err == nil || err.Code != string(proto.CodeRevoked) {
		return false
	}
	c.dialer.revoked.Store(new(c.login))
	return true
}
