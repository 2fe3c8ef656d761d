package nats

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/api/nats/monitor"
	"github.com/flotillamq/flotilla/api/nats/share"
	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// loginTimeout bounds the node's part in a login, for which the client is not to blame.
const loginTimeout = 10 * time.Second

// Session is the engine, as one client may use it. *api.Session describes the methods.
type Session interface {
	jetstream.Tenant
	monitor.Observer
	MayPublish(subject string) error
	Post(ctx context.Context, m *proto.CoreMessage, captured bool) (matched bool, err error)
	Disclose(m *proto.CoreMessage) (matched bool)
	OnRevoked(f func()) (stop func() bool)
	Err() error
	Close()
}

var (
	errSilent      = &natswire.Violation{Refusal: natswire.HandshakeTimeout, Cause: "the client did not log in"}
	errSecondLogin = &natswire.Violation{Refusal: natswire.Unauthorized, Cause: "credentials came after the first frame"}
)

// logIn takes the client's first frame if that is a CONNECT. Any other makes it a guest, and is
// left unread: until it has a session, a client gets memory for no more than a control line.
func (c *conn) logIn(ctx context.Context, frames *natswire.Reader) error {
	op, err := frames.Peek()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return timedOut(ctx)
	case err != nil:
		return err
	case op != natswire.OpConnect:
		return c.openSession(ctx, &natswire.Credentials{})
	}
	frame, err := frames.Next()
	if err != nil {
		return err
	}
	shown, err := c.takeOptions(frame)
	if err == nil {
		err = c.openSession(ctx, &shown)
	}
	if err == nil {
		c.confirm()
	}
	return err
}

// timedOut tells the node's stop from the client's silence. Both end a read by its deadline.
func timedOut(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return errSilent
}

// takeOptions keeps all of a CONNECT but its credentials.
func (c *conn) takeOptions(f *natswire.Frame) (shown natswire.Credentials, err error) {
	options, err := natswire.ParseConnect(f.Body)
	if err != nil {
		return shown, err
	}
	shown, options.Credentials = options.Credentials, shown
	c.options.Store(options)
	return shown, nil
}

// reconfigure takes a later CONNECT. A connection has one identity for life, and its client must
// not be left to think that it has another. On an open node, credentials mean nothing.
func (c *conn) reconfigure(f *natswire.Frame) error {
	shown, err := c.takeOptions(f)
	if err != nil {
		return err
	}
	if shown != (natswire.Credentials{}) && c.tenancy.owner != share.Everyone {
		return errSecondLogin
	}
	c.confirm()
	return nil
}

func (c *conn) openSession(ctx context.Context, shown *natswire.Credentials) error {
	login := proto.Login{
		Door: proto.DoorNATS, Remote: c.socket.RemoteAddr().String(), Lasting: true,
		User: shown.User, Password: shown.Password, Token: shown.Token,
		NKey: shown.NKey, Nonce: []byte(c.nonce), Signature: shown.Signature(),
	}
	if c.secured != nil {
		login.Certified = proto.CertifiedNames(new(c.secured.ConnectionState()))
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	session, err := c.server.config.Login(ctx, login)
	if err != nil {
		return c.refuseLogin(err)
	}
	id := session.Identity()
	c.session, c.publishes, c.tenancy = session, session.May(rules.Publish), c.server.tenancyOf(id)
	c.jetStream = c.tenancy.jetStream.NewSession(c.work, session, c)
	c.subs.owner = c.tenancy.owner
	c.out.chargeTo(c.tenancy.portion)
	c.identity.Store(&id)
	return nil
}

// refuseLogin closes without an error frame if the node could not decide, so that libraries try again.
func (c *conn) refuseLogin(err error) error {
	switch proto.CodeOf(err) {
	case proto.CodeUnauthenticated, proto.CodeRevoked, proto.CodeSuspended:
		return &natswire.Violation{Refusal: natswire.Unauthorized, Cause: err.Error()}
	case proto.CodeOverQuota:
		return &natswire.Violation{Refusal: natswire.TooManyTenantConnections, Cause: err.Error()}
	default:
		c.log(zerolog.InfoLevel).Err(err).Msg("cannot check a NATS client's login")
		return fmt.Errorf("log in: %w", err)
	}
}

// revocation is for the error of a session that has ended.
func revocation(err error) *natswire.Violation {
	if proto.CodeOf(err) == proto.CodeSuspended {
		return &natswire.Violation{Refusal: natswire.Suspended, Cause: err.Error()}
	}
	return &natswire.Violation{Refusal: natswire.Revoked, Cause: err.Error()}
}

// logInToMonitor is for one HTTP request.
func (s *Server) logInToMonitor(ctx context.Context, login proto.Login) (_ monitor.Session, leave func(), _ error) {
	session, err := s.config.Login(ctx, login)
	if err != nil {
		return nil, nil, err
	}
	return session, session.Close, nil
}
