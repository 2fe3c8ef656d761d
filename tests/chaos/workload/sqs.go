package workload

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/chaos/history"
	"github.com/flotillamq/flotilla/tests/harness"
)

const (
	sqsClients   = 2 // senders of each queue, and as many receivers
	sqsSendPause = 150 * time.Millisecond
	visibility   = time.Second
	// clockSlack is how far the nodes' wall clocks may drift from the history's in a lease.
	clockSlack = 50 * time.Millisecond
)

type sqsConfig struct {
	name string
	fifo bool
}

func (c sqsConfig) stream() string { return proto.QueueStream(c.name) }

func sqsConfigs(plain bool) []sqsConfig {
	if plain {
		return nil
	}
	return []sqsConfig{{name: "CHORES"}, {name: "ORDERS.fifo", fifo: true}}
}

// newSQSClient reads nothing from the environment, uses no proxy, and never retries.
func newSQSClient(n *harness.Node) (api *sqs.Client, disconnect func()) {
	transport := new(http.Transport)
	return sqs.New(sqs.Options{
		BaseEndpoint: new(n.SQSURL()), Region: "us-east-1", HTTPClient: &http.Client{Transport: transport}, Retryer: aws.NopRetryer{},
		// No tenant has this key, so its signatures hold whatever a node's clock says.
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
		// A garbled body must reach the checker, and not pass for a lost reply.
		DisableMessageChecksumValidation: true,
	}), transport.CloseIdleConnections
}

func dialSQS(c *client, n *harness.Node) (disconnect func(), err error) {
	c.sqs, disconnect = newSQSClient(n)
	return disconnect, nil
}

func (c sqsConfig) create(t harness.T, n *harness.Node, replicas int) {
	t.Helper()
	api, disconnect := newSQSClient(n)
	defer disconnect()
	input, changes := &sqs.CreateQueueInput{QueueName: &c.name}, map[string]any{"replicas": replicas}
	if c.fifo {
		input.Attributes, changes["duplicate_window"] = map[string]string{"FifoQueue": "true"}, (2 * MaxClockJump).String()
	}
	harness.Await(t, c.name+" to be created", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		_, err := api.CreateQueue(ctx, input)
		return err
	})
	insist[any](t, n, http.MethodPatch, "/v1/streams/"+c.stream(), changes)
}

func (l *Load) startSQS() {
	for _, config := range sqsConfigs(l.options.Plain) {
		q := &history.SQSQueue{Name: config.name, FIFO: config.fifo, Visibility: visibility - clockSlack}
		l.history.SQS = append(l.history.SQS, q)
		for range sqsClients {
			l.produceVia(overSQS, "sqs-sender", sqsSendPause, (&sqsSender{queue: q}).step)
			l.consume(overSQS, "sqs-receiver", sqsReceiver{q}.step)
		}
	}
}

// DistrustClocks tells the checker that a lease of this round may have ended early.
func (l *Load) DistrustClocks() {
	for _, q := range l.history.SQS {
		q.Visibility = 0
	}
}

func (l *Load) awaitSQS(n *harness.Node) {
	l.t.Helper()
	for _, q := range l.history.SQS {
		harness.Await(l.t, q.Name+" to be worked off", func() error {
			if left := l.describeQueue(n, q.Name); left.Messages > 0 {
				return fmt.Errorf("it is %+v", left)
			}
			return nil
		})
	}
}

// errSenderFault marks an entry of a batch that SQS refused.
var errSenderFault = errors.New("the sender's fault")

// refusedBySQS is false for a 503, which may follow a write.
func refusedBySQS(err error) bool {
	_, isFault := errors.AsType[smithy.APIError](err)
	reply, isReply := errors.AsType[*smithyhttp.ResponseError](err)
	return isFault && isReply && reply.HTTPStatusCode() < http.StatusInternalServerError || errors.Is(err, errSenderFault)
}

func deniedBySQS(err error) bool {
	_, missing := errors.AsType[*types.QueueDoesNotExist](err)
	return missing
}

// entryError returns nil unless the entry with that id is among a batch's failures.
func entryError(failures []types.BatchResultErrorEntry, id string) error {
	for _, f := range failures {
		if aws.ToString(f.Id) != id {
			continue
		}
		err := fmt.Errorf("%s: %s", aws.ToString(f.Code), aws.ToString(f.Message))
		if f.SenderFault {
			return fmt.Errorf("%w: %w", errSenderFault, err)
		}
		return err
	}
	return nil
}
