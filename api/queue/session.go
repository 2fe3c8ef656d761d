package queue

import (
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
			Version: queuewire.Version, Node: c.server.name, Nodes: nodes, AuthRequired: !c.loggedIn,
			MaxMessageSize: config.MaxMessageSize, IdleTimeoutMs: config.IdleTimeout.Milliseconds(),
		})
	}
	if c.loggedIn {
		c.server.nodes.watch(c.out, welcome)
	} else {
		welcome(nil)
	}
	return nil
}

// auth leaves a login standing when a later one fails.
func (c *conn) auth(r *request, frame queuewire.Frame) error {
	var p queuewire.Auth
	if err := frame.Decode(&p); err != nil {
		return err
	}
	if err := c.checkCredentials(p); err != nil {
		return err
	}
	c.succeed(r, nil)
	if !c.loggedIn && c.extended.Load() {
		c.server.nodes.watch(c.out, func(nodes []queuewire.Node) { pushNodes(c.out, nodes) })
	}
	c.logIn()
	return nil
}

func (c *conn) logIn() { c.loggedIn, c.allowance.intake = true, &c.server.intake }

func (c *conn) checkCredentials(p queuewire.Auth) error {
	authenticate := c.server.config.Authenticate
	if authenticate == nil {
		return nil
	}
	if p.Username == "" || p.Password == "" {
		return proto.Errorf(queuewire.CodeUnauthenticated, "Username and password are required")
	}
	if c.wanted.Err() != nil { // else a buffer full of slow logins would hold up the node's shutdown
		return errAbandoned
	}
	err := authenticate(p.Username, p.Password)
	if err == nil || proto.CodeOf(err) == proto.CodeBusy {
		return err
	}
	c.log(zerolog.WarnLevel).Msg("a queue client failed to log in") // its user name might be a misplaced password
	return proto.Errorf(queuewire.CodeUnauthenticated, "Invalid credentials")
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
