package queues

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/melon"
)

func TestBadRequestsGetAnErrorThatNamesTheCause(t *testing.T) {
	t.Parallel()
	type fields = melon.Fields
	plain, extended := tcpDial(t, 0), tcpDial(t, 1).Hello()
	queue, stream, missing := tcpDeclare(t, plain), tcpDeclare(t, plain, tcpStream(2)), uniqueName(t)
	for _, tc := range []struct {
		kind        string
		payload     fields
		cause, code string
	}{
		{"DECLAREQUEUE", nil, "needs a payload", "bad_frame"},
		{"DECLAREQUEUE", fields{"Queue": missing}, `queue name ""`, "bad_request"},
		{"DECLAREQUEUE", fields{"queue": "a..b"}, `"a..b" is not valid`, "bad_request"},
		{"DECLAREQUEUE", fields{"queue": "a/b"}, `"a/b" is not valid`, "bad_request"},
		{"DECLAREQUEUE", fields{"queue": strings.Repeat("q", 256)}, "1 to 255", "bad_request"},
		{"DECLAREQUEUE", fields{"queue": missing, "deadLetterQueue": ""}, "dead-letter queue name", "bad_request"},
		{"DECLAREQUEUE", fields{"queue": missing, "durable": nil}, `"durable" must be true or false`, "bad_frame"},
		{"DECLAREQUEUE", fields{"queue": missing, "capacity": 0}, `"capacity" must be positive`, "bad_request"},
		{"DECLAREQUEUE", tcpStream(5000).With(fields{"queue": missing}), "partitions", "bad_request"},
		{"PUBLISH", melon.Message("", "x"), `"queue" or an "exchange"`, "bad_request"},
		{"PUBLISH", melon.Message("a b", "x"), `"a b" is not valid`, "bad_request"},
		{"PUBLISH", melon.Message(queue, ""), "needs a body", "bad_request"},
		{"PUBLISH", fields{"queue": queue, "bodyBase64": "!!!!"}, "not valid base64", "bad_request"},
		{"PUBLISH", melon.Message(queue, "x", fields{"messageId": "17"}), `"messageId" must be a UUID`, "bad_frame"},
		{"PUBLISH", melon.Message(queue, "x", fields{"ttlMs": 1 << 31}), `"ttlMs" must be a 32-bit integer`, "bad_frame"},
		{"PUBLISH", melon.Message(queue, strings.Repeat("x", 1<<20+1)), "maximum size of 1048576", "message_too_large"},
		{"PUBLISH", melon.Message(queue, strings.Repeat("x", 1<<20+1<<14)), "frame is too large", "message_too_large"},
		{"CONSUMESUBSCRIBE", fields{"queue": missing}, "does not exist", "queue_not_found"},
		{"ACK", fields{"deliveryTag": "1"}, `"deliveryTag" must be an unsigned`, "bad_frame"},
		{"ACK", fields{"deliveryTag": 1}, "does not belong", "unknown_tag"},
		{"SETPREFETCH", fields{"prefetch": 0}, "between 1 and 10000", "bad_request"},
		{"SETPREFETCH", fields{"prefetch": 10_001}, "between 1 and 10000", "bad_request"},
		{"DECLAREEXCHANGE", fields{"exchange": "a b"}, "exchange name", "bad_request"},
		{"DECLAREEXCHANGE", fields{"exchange": missing, "type": "headers"}, "headers", "bad_request"},
		{"BINDQUEUE", fields{"exchange": missing, "queue": queue}, missing, "exchange_not_found"},
		{"STREAMACK", fields{"queue": missing}, "does not exist", "queue_not_found"},
		{"STREAMACK", fields{"queue": queue}, "classic queue", "queue_not_found"},
		{"STREAMACK", fields{"queue": stream, "partition": 2, "partitionOffset": 0}, "no partition 2", "bad_request"},
		{"DELIVER", fields{}, `"DELIVER"`, "bad_frame"},
		{"NONSENSE", fields{}, `unknown frame type "NONSENSE"`, "bad_frame"},
	} {
		tcpHas(t, plain.Refused(tc.kind, tc.payload, tc.cause), fields{"code": nil})
		tcpHas(t, extended.Refused(tc.kind, tc.payload, tc.cause), fields{"code": tc.code})
	}
	plain.Refused("DECLAREQUEUE", fields{"queue": stream}, "exists as a stream")
	plain.Refused("DECLAREQUEUE", fields{"queue": queue, "mode": "stream"}, "exists as a classic")
	for _, kind := range []string{"LOCATE", "UNSUBSCRIBE", "CREDIT", "TOUCH", "ACKPUBLISH", "HELLO"} {
		plain.Refused(kind, fields{"queue": queue, "version": 1}, "HELLO")
	}

	largest := strings.Repeat("x", 1<<20)
	extended.Publish(queue, largest)
	plain.Subscribe(queue)
	plain.Consume(largest)
}

func TestOnlyLostFramingEndsAConnection(t *testing.T) {
	t.Parallel()
	c := tcpDial(t, 2)
	for _, tc := range []struct {
		frame, cause string
		corrID       uint64
	}{
		{`not JSON`, "invalid JSON", 0},
		{`{"type":"PUBLISH","corrId":5,"payload":{"queue":}}`, "invalid JSON", 5},
		{`{"type":"HEARTBEAT"}`, `"corrId"`, 0},
		{`{"type":"HEARTBEAT","corrId":-1}`, `"corrId"`, 0},
		{`{"Type":"HEARTBEAT","corrId":6}`, `"type"`, 6},
		{"{\"type\":\"HEARTBEAT\",\"corrId\":7,\"payload\":\"\xff\"}", "UTF-8", 7},
	} {
		c.Write(melon.Raw(tc.frame))
		c.Failed(tc.corrID, tc.cause)
	}
	c.Must("SETPREFETCH", melon.Fields{"prefetch": 1})

	for _, start := range []string{"\x00\x00\x00\x00", "\xff\xff\xff\xff", "GET / HTTP/1.1\r\n\r\n"} {
		c := tcpDial(t, 2)
		c.Write([]byte(start))
		c.Failed(0, "length must be 1 to 1414488")
		c.AwaitEnd()
	}

	amqp := tcpDial(t, 2)
	amqp.Write([]byte("AMQP\x00\x00\x09\x01"))
	amqp.AwaitEnd()
	cluster.Nodes[2].AwaitLog("closing an AMQP client")
}
