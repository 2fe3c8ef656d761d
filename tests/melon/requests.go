package melon

import "strings"

// Call sends a request, and returns its reply, whatever that says.
func (c *Client) Call(kind string, payload Fields) Frame {
	c.t.Helper()
	return c.Reply(c.Send(kind, payload))
}

// Must is Call for a request that has to succeed.
func (c *Client) Must(kind string, payload Fields) Frame {
	c.t.Helper()
	return c.Confirmed(kind, c.Send(kind, payload))
}

// Confirmed is Reply for a request that has to succeed.
func (c *Client) Confirmed(kind string, corrID uint64) Frame {
	c.t.Helper()
	reply := c.Reply(corrID)
	if reply.Type != kind || reply.Fields["success"] != true {
		c.t.Fatalf("%s was answered with %v", kind, reply)
	}
	return reply
}

// Refused is Call for a request that has to get an ERROR whose message names the cause.
func (c *Client) Refused(kind string, payload Fields, cause string) Frame {
	c.t.Helper()
	return c.Failed(c.Send(kind, payload), cause)
}

// Failed is Reply for a request that has to get an ERROR whose message names the cause.
func (c *Client) Failed(corrID uint64, cause string) Frame {
	c.t.Helper()
	reply := c.Reply(corrID)
	if reply.Type != "ERROR" || !strings.Contains(reply.Text("message"), cause) {
		c.t.Fatalf("got %v, want an ERROR with %q", reply, cause)
	}
	return reply
}

// Hello opens the connection for the extensions, and returns it.
func (c *Client) Hello() *Client {
	c.t.Helper()
	c.Must("HELLO", Fields{"version": 1})
	return c
}

// Publish pipelines messages to a queue, and waits until all are confirmed.
func (c *Client) Publish(queue string, bodies ...string) {
	c.t.Helper()
	first := c.lastID + 1
	for _, body := range bodies {
		c.Send("PUBLISH", Message(queue, body))
	}
	for id := first; id <= c.lastID; id++ {
		c.Confirmed("PUBLISH", id)
	}
}

// Subscribe subscribes to a queue, and returns the reply.
func (c *Client) Subscribe(queue string, more ...Fields) Frame {
	c.t.Helper()
	return c.Must("CONSUMESUBSCRIBE", Fields{"queue": queue}.With(more...))
}

// Expect returns the next delivery, which must have that body.
func (c *Client) Expect(body string) Frame {
	c.t.Helper()
	d := c.Next()
	if d.Body() != body {
		c.t.Fatalf("got %.100q in %v, want %.100q", d.Body(), d, body)
	}
	return d
}

// Consume expects these bodies next, and acknowledges those of a classic queue.
func (c *Client) Consume(bodies ...string) {
	c.t.Helper()
	first := c.lastID + 1
	for _, body := range bodies {
		if d := c.Expect(body); d.Int("deliveryTag") > 0 {
			c.Send("ACK", d.Tag())
		}
	}
	for id := first; id <= c.lastID; id++ {
		c.Confirmed("ACK", id)
	}
}
