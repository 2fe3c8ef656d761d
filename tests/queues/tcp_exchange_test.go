package queues

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/melon"
)

// tcpExchange is an exchange, and the client that sets it up and publishes to it.
type tcpExchange struct {
	t    *testing.T
	name string
	*melon.Client
}

func tcpDeclareExchange(t *testing.T, c *melon.Client, kind string) tcpExchange {
	t.Helper()
	e := tcpExchange{t, uniqueName(t), c}
	reply := c.Must("DECLAREEXCHANGE", melon.Fields{"exchange": e.name, "type": kind, "durable": true})
	tcpWant(t, reply, melon.Fields{"success": true, "exchange": e.name, "type": strings.ToLower(kind)})
	return e
}

func (e tcpExchange) binding(queue, key string) melon.Fields {
	return melon.Fields{"exchange": e.name, "queue": queue, "routingKey": key}
}

// route publishes the key as the body, and checks how many queues that reached.
func (e tcpExchange) route(key string, queues int) {
	e.t.Helper()
	reply := e.Must("PUBLISH", melon.Message("overridden", key, melon.Fields{"exchange": e.name, "routingKey": key}))
	tcpHas(e.t, reply, melon.Fields{"routed": queues})
}

// tcpWantOnly checks all that a queue holds, from a node that did not fill it.
func tcpWantOnly(t *testing.T, queue string, bodies ...string) {
	t.Helper()
	c := tcpDial(t, 2)
	c.Subscribe(queue)
	c.Consume(bodies...)
	tcpWantNoMore(t, c, queue)
}

func TestFanoutAndDirectExchanges(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 0)
	fanout, direct := tcpDeclareExchange(t, c, "Fanout"), tcpDeclareExchange(t, c, "direct")
	red, undeclared, unbound := tcpDeclare(t, c), uniqueName(t), tcpDeclare(t, c)
	tcpWant(t, c.Must("BINDQUEUE", fanout.binding(red, "")), fanout.binding(red, "").With(melon.Fields{"success": true}))
	c.Must("BINDQUEUE", fanout.binding(undeclared, "ignored"))
	fanout.route("to all", 2)

	c.Must("BINDQUEUE", direct.binding(red, "red"))
	c.Must("BINDQUEUE", direct.binding(red, "RED"))
	c.Must("BINDQUEUE", direct.binding(unbound, "blue"))
	tcpWant(t, c.Must("UNBINDQUEUE", direct.binding(unbound, "blue")), melon.Fields{"success": true})
	direct.route("Red", 1)
	direct.route("blue", 0)
	direct.route("green", 0)
	tcpExchange{t, uniqueName(t), c}.route("no such exchange", 0)

	tcpWantOnly(t, red, "to all", "Red")
	tcpWantOnly(t, undeclared, "to all")
	tcpWantOnly(t, unbound)
}

func TestTopicExchanges(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 1)
	topic, orders, logs := tcpDeclareExchange(t, c, "TOPIC"), tcpDeclare(t, c), tcpDeclare(t, c)
	c.Must("BINDQUEUE", topic.binding(orders, "orders.*"))
	c.Must("BINDQUEUE", topic.binding(logs, "logs.#"))
	c.Must("BINDQUEUE", topic.binding(logs, "#.error"))
	topic.route("payments.done", 0)
	topic.route("orders.created.late", 0)
	for _, key := range []string{"orders.created", "logs", "logs.api", "logs.api.error"} {
		topic.route(key, 1)
	}
	tcpWantOnly(t, orders, "orders.created")
	tcpWantOnly(t, logs, "logs", "logs.api", "logs.api.error")
}
