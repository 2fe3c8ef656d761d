package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
	"github.com/flotillamq/flotilla/proto/schema"
	"github.com/flotillamq/flotilla/tests/harness"
)

// tracedBody is that of every message, and is in no span.
const tracedBody = "confidential"

var errNoDelivery = errors.New("no message came")

// tracedDoor is one way to send a message with a trace context to a stream or queue, and to take one.
type tracedDoor struct {
	protocol, destination string
	send                  func(n *harness.Node, to string, trace proto.TraceContext) error
	take                  func(n *harness.Node, from string) (proto.TraceContext, error)
}

// sendOverNATS spells the names as OpenTelemetry's HeaderCarrier does.
func sendOverNATS(n *harness.Node, stream string, trace proto.TraceContext) error {
	m := &nats.Msg{Subject: stream, Data: []byte(tracedBody), Header: nats.Header{"Traceparent": {trace.Parent}, "Tracestate": {trace.State}}}
	_, err := n.JetStream().PublishMsg(context.Background(), m)
	return err
}

func takeOverNATS(n *harness.Node, stream string) (proto.TraceContext, error) {
	m, err := n.Connect().Request("$JS.API.CONSUMER.MSG.NEXT."+stream+".worker", []byte(`{"batch":1,"expires":1000000000}`), harness.Patience)
	if err != nil {
		return proto.TraceContext{}, err
	}
	h := m.Header // in lower case, if another door wrote them
	return proto.TraceContext{Parent: cmp.Or(h.Get("Traceparent"), h.Get("traceparent")), State: cmp.Or(h.Get("Tracestate"), h.Get("tracestate"))}, nil
}

// sendOverHTTP posts to a route that has %s for the destination.
func sendOverHTTP(route, contentType, body string) func(*harness.Node, string, proto.TraceContext) error {
	return func(n *harness.Node, to string, trace proto.TraceContext) error {
		request, err := http.NewRequest(http.MethodPost, n.HTTPURL()+fmt.Sprintf(route, to), strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Content-Type": {contentType}, "Traceparent": {trace.Parent}, "Tracestate": {trace.State}}
		response, err := n.HTTPClient().Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if reply, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", response.Status, reply)
		}
		return nil
	}
}

func pullOverHTTP(n *harness.Node, stream string) (proto.TraceContext, error) {
	var reply schema.Deliveries
	err := n.Call(http.MethodPost, "/v1/streams/"+stream+"/consumers/worker/pull", map[string]any{"batch": 1, "wait": "1s"}, &reply)
	if len(reply.Messages) == 0 {
		return proto.TraceContext{}, cmp.Or(err, errNoDelivery)
	}
	headers := reply.Messages[0].Headers
	return proto.TraceContext{Parent: cmp.Or(headers["traceparent"]...), State: cmp.Or(headers["tracestate"]...)}, nil
}

// tracedJSON is how HTTP replies and TCP frames spell a queue's message.
type tracedJSON struct {
	ID     string `json:"messageId"`
	Parent string `json:"traceparent"`
	State  string `json:"tracestate"`
}

func (m tracedJSON) context() proto.TraceContext {
	return proto.TraceContext{Parent: m.Parent, State: m.State}
}

func receiveOverHTTP(n *harness.Node, queue string) (proto.TraceContext, error) {
	var reply struct{ Messages []tracedJSON }
	err := n.Call(http.MethodPost, "/v1/queues/"+queue+"/receive", map[string]any{"wait": "1s"}, &reply)
	if len(reply.Messages) == 0 {
		return proto.TraceContext{}, cmp.Or(err, errNoDelivery)
	}
	return reply.Messages[0].context(), nil
}

func consumeOverHTTP(n *harness.Node, queue string) (proto.TraceContext, error) {
	var reply tracedJSON
	if err := n.HTTP(http.MethodGet, "/queues/"+queue+"/consume", &reply); reply.ID == "" {
		return proto.TraceContext{}, cmp.Or(err, errNoDelivery)
	}
	return reply.context(), nil
}

// converse uses raw frames, since the SDK would turn to the leader. It calls heard with each
// frame that comes, until that returns false.
func converse(n *harness.Node, requests []byte, heard func(net.Conn, queuewire.Frame) (more bool)) error {
	conn, err := net.Dial("tcp", n.QueueAddr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(harness.Patience / 4)); err != nil {
		return err
	}
	if _, err := conn.Write(requests); err != nil {
		return err
	}
	for in := queuewire.NewReader(conn, 1<<20); ; {
		data, err := in.Next()
		if err != nil {
			return err
		}
		switch frame, err := queuewire.Parse(data); {
		case err != nil || frame.Type == queuewire.TypeError:
			return fmt.Errorf("the node sent %s", data)
		case !heard(conn, frame):
			return nil
		}
	}
}

// sendOverTCP needs no HELLO.
func sendOverTCP(n *harness.Node, queue string, trace proto.TraceContext) error {
	request := queuewire.Append(nil, queuewire.TypePublish, 1, &queuewire.Publish{Queue: queue, Body: []byte(tracedBody), Trace: trace})
	return converse(n, request, func(net.Conn, queuewire.Frame) bool { return false })
}

func takeOverTCP(n *harness.Node, queue string) (proto.TraceContext, error) {
	requests := queuewire.Append(nil, queuewire.TypeHello, 1, &queuewire.Hello{Version: 1})
	requests = queuewire.Append(requests, queuewire.TypeSubscribe, 2, &queuewire.Subscribe{Queue: queue})
	var taken struct {
		tracedJSON
		Receipt string
	}
	err := converse(n, requests, func(conn net.Conn, f queuewire.Frame) bool {
		if f.Type == queuewire.TypeDeliver && taken.ID == "" && json.Unmarshal(f.Payload, &taken) == nil {
			_, _ = conn.Write(queuewire.Append(nil, queuewire.TypeAck, 3, &queuewire.Ack{Receipt: taken.Receipt})) // or else the next read fails
		}
		return f.Type != queuewire.TypeAck
	})
	return taken.context(), err
}

// sqsAt returns a client that checks the MD5 of what it sends and receives.
func sqsAt(n *harness.Node) *sqs.Client {
	return sqs.New(sqs.Options{
		BaseEndpoint: new(n.SQSURL()), Region: "us-east-1", HTTPClient: n.HTTPClient(),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
}

func sqsURL(n *harness.Node, queue string) *string { return new(n.SQSURL() + "/000000000000/" + queue) }

func sendOverSQS(n *harness.Node, queue string, trace proto.TraceContext) error {
	_, err := sqsAt(n).SendMessage(context.Background(), &sqs.SendMessageInput{
		QueueUrl: sqsURL(n, queue), MessageBody: new(tracedBody),
		MessageAttributes: map[string]types.MessageAttributeValue{
			"traceparent": {DataType: new("String"), StringValue: &trace.Parent}, "tracestate": {DataType: new("String"), StringValue: &trace.State},
		},
	})
	return err
}

func takeOverSQS(n *harness.Node, queue string) (proto.TraceContext, error) {
	reply, err := sqsAt(n).ReceiveMessage(context.Background(), &sqs.ReceiveMessageInput{
		QueueUrl: sqsURL(n, queue), WaitTimeSeconds: 1, VisibilityTimeout: 3600, MessageAttributeNames: []string{"traceparent", "tracestate"},
	})
	if err != nil || len(reply.Messages) == 0 {
		return proto.TraceContext{}, cmp.Or(err, errNoDelivery)
	}
	attributes := reply.Messages[0].MessageAttributes
	return proto.TraceContext{Parent: aws.ToString(attributes["traceparent"].StringValue), State: aws.ToString(attributes["tracestate"].StringValue)}, nil
}
