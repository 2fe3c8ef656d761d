package queue

import (
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// These commands run in the reader, since they decide how the next frame is read.

func (c *conn) hello(r *request, frame queuewire.Frame) error {
	if c.spoke {
		return proto.Errorf(queuewire.CodeBadFrame, "HELLO must be a connection's first frame")
	}
	var p queuewire.Hello
	if err := frame.Decode(&p); err != nil {
		return err
	}
	if p.Version < 1 {
		return badRequest(`HELLO needs a "version" of 1 or more, not %d`, p.Version)
	}
	c.extended.Store(true)
	c.client.Store(new(fmt.Sprintf("%.100s", p.Client)))

	config := &c.server.config
	welcome := func(nodes []queuewire.Node) {
		c.succeed(r, &queuewire.Welcome{
			Version: queuewire.Version, Node: c.server.name, Nodes: nodes, AuthRequired: errors.Is(c.refusal, errLoginFirst),
			MaxMessageSize: config.MaxMessageSize, IdleTimeoutMs: config.IdleTimeout.Milliseconds(),
		})
	}
	if c.session != nil {
		c.server.nodes.watch(c.out, welcome)
	} else {
		welcome(nil)
	}
	return nil
}

// auth takes a password with no user name for a token.
func (c *conn) auth(r *request, frame queuewire.Frame) error {
	var p queuewire.Auth
	if err := frame.Decode(&p); err != nil {
		return err
	}
	login := c.newLogin()
	if p.Username == "" {
		login.Token = p.Password
	} else {
		login.User, login.Password = p.Username, p.Password
	}
	logIn, stranger := c.logIn, c.session == nil
	if c.committed {
		logIn = c.confirm
	}
	if err := logIn(login); err != nil {
		return c.explainLogin(p, err)
	}
	c.committed = true
	if c.succeed(r, nil); stranger {
		c.tellOfNodes()
	}
	return nil
}

// explainLogin has MelonMQ's words for credentials that are missing or wrong.
func (c *conn) explainLogin(p queuewire.Auth, err error) error {
	switch {
	case proto.CodeOf(err) != proto.CodeUnauthenticated:
		return err
	case p.Password == "":
		return proto.Errorf(proto.CodeUnauthenticated, "Username and password are required; a token goes in the password, with no username")
	}
	c.log(zerolog.WarnLevel).Msg("a queue client failed to log in") // its user name might be a misplaced password
	return proto.Errorf(proto.CodeUnauthenticated, "Invalid credentials")
}

func (c *conn) heartbeat(r *request, _ queuewire.Frame) error {
	if c.out.owed() > 1 {
		c.showLife()
	}
	c.out.answer(r, &queuewire.Heartbeat{TimestampMs: r.arrived.UnixMilli()})
	return nil
}

// showLife keeps a client whose heartbeats must wait their turn from taking the node for frozen.
func (c *conn) showLife() {
	if c.extended.Load() {
		c.out.push(queuewire.TypeHeartbeat, &queuewire.Heartbeat{TimestampMs: time.Now().UnixMilli()})
	}
}
