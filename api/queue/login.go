package queue

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/api/queue/metrics"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// loginTimeout is how long a connection may be without a session, whatever it sends.
const loginTimeout = 15 * time.Second

var (
	errLoginFirst = proto.Errorf(proto.CodeUnauthenticated, "Authentication required: send AUTH first")
	errLoginLate  = proto.Errorf(proto.CodeUnauthenticated, "Authentication required: there was no login within %v", loginTimeout)
	errCommitted  = badRequest("this connection has logged in, or sent commands, as someone else: open a new one, and send AUTH first")
)

// standing is who a connection's client is. Only the reader changes it, and not once it
// is committed, which it is before anything else reads it.
type standing struct {
	session Session          // nil for a stranger
	metrics *metrics.Metrics // of the session's tenant
	refusal error            // a stranger's answer to a command
	// committed is set by the first AUTH that succeeds, or the first command that is let through.
	committed bool

	// endWatch ends the wait for the session's revocation, or for a stranger's time to be up.
	endWatch func() bool
}

// greet lets a client in that needs no AUTH: a guest, or one that its certificate names.
func (c *conn) greet() {
	c.estrange()
	if login := c.newLogin(); len(login.Certified) > 0 || c.server.config.Cluster.TakesGuests(login.Door) {
		login.Tentative = true // an AUTH may follow
		c.enterUnasked(login)
	}
}

func (c *conn) enterUnasked(login proto.Login) {
	if err := c.logIn(login); err != nil && proto.CodeOf(err) != proto.CodeUnauthenticated {
		c.refusal = err
	}
}

// requireLogin precedes every command that needs a login. A client that needs no AUTH, but was refused,
// as for its tenant's quota of connections, gets another try.
func (c *conn) requireLogin() error {
	if c.session == nil && !errors.Is(c.refusal, errLoginFirst) {
		if c.enterUnasked(c.newLogin()); c.session != nil {
			c.tellOfNodes()
		}
	}
	c.committed = c.session != nil
	return c.refusal
}

func (c *conn) newLogin() proto.Login {
	login := proto.Login{Door: proto.DoorQueue, Remote: c.raw.RemoteAddr().String(), Lasting: true}
	if secure, isTLS := c.socket.(*tls.Conn); isTLS {
		login.Certified = proto.CertifiedNames(new(secure.ConnectionState()))
	}
	return login
}

func (c *conn) openSession(login proto.Login) (Session, error) {
	if c.reading.Err() != nil { // else a buffer full of slow logins would hold up the connection's end
		return nil, errAbandoned
	}
	return c.server.config.Login(c.reading, login)
}

// logIn gives up the session that there is, so that the two do not count as two connections. After a
// failure the client is a stranger: what it pipelined behind a wrong password must not run as a guest's.
func (c *conn) logIn(login proto.Login) error {
	defer c.recount(c.metrics)
	if c.session != nil {
		c.release()
		c.estrange()
	}
	session, err := c.openSession(login)
	if err != nil {
		c.refusal = errLoginFirst
		c.server.nodes.unwatch(c.out)
		return err
	}
	c.endWatch()
	c.standing = standing{session: session, metrics: c.server.config.Metrics.Of(session)}
	c.endWatch = session.OnRevoked(func() {
		c.consumer.stopDeliveries() // the reader may be held up
		c.stopReading(session.Err())
	})
	c.allowance.share.Store(c.server.intake.join(session.Identity().Tenant))
	return nil
}

// confirm is for an AUTH on a committed connection, which changes nothing.
func (c *conn) confirm(login proto.Login) error {
	login.Lasting = false
	other, err := c.openSession(login)
	if err != nil {
		return err
	}
	defer other.Close()
	if a, b := c.session.Identity(), other.Identity(); a.AccountID != b.AccountID || a.Kind != b.Kind || a.Name != b.Name {
		return errCommitted
	}
	return nil
}

// estrange starts a stranger's time.
func (c *conn) estrange() {
	timer := time.AfterFunc(loginTimeout, func() { c.stopReading(errLoginLate) })
	c.standing = standing{refusal: errLoginFirst, endWatch: timer.Stop}
}

// release gives back what the connection has for its standing.
func (c *conn) release() {
	if c.endWatch(); c.session != nil {
		c.server.intake.leave(c.allowance.share.Swap(nil))
		c.session.Close()
	}
}

// recount moves the connection to its tenant's metrics, from those that had it.
func (c *conn) recount(from *metrics.Metrics) {
	if from != nil && from != c.metrics {
		from.Disconnected()
	}
	if c.metrics != nil && from != c.metrics {
		c.metrics.Connected()
	}
}

// logOut comes after the connection's last command, and tells a client that is dropped why.
func (c *conn) logOut() {
	if c.release(); c.metrics != nil {
		c.metrics.Disconnected()
	}
	if why, dropped := errors.AsType[*proto.Error](context.Cause(c.reading)); dropped {
		c.log(zerolog.InfoLevel).Err(why).Msg("closing a queue connection")
		farewell, _ := c.describeError(queuewire.TypeError, why)
		c.out.push(queuewire.TypeError, farewell)
	}
}

// tellOfNodes follows the login of a client that was a stranger.
func (c *conn) tellOfNodes() {
	if c.extended.Load() {
		c.server.nodes.watch(c.out, func(nodes []queuewire.Node) { pushNodes(c.out, nodes) })
	}
}
