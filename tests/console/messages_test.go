package console

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

func (r *rig) openMessage(seq string) {
	r.Helper()
	r.click(`button[aria-label="Message `+seq+`"]`, "")
}

func testMarkup(r *rig) {
	// It has no space or dot, and so is one token of a subject.
	const markup = `<script>window['ran']=1</script><img/src=x/onerror=window['ran']=1><b>&amp;`
	const body = `"></pre><img src=x onerror="window.ran=1">` + markup
	r.addStream("TEXT")
	r.addStream("TEXT_DEAD")
	r.call("PUT", "streams/TEXT/consumers/worker", `{"dead_letter":"text_dead","description":`+quote(body)+"}")
	_, err := r.api.Publish(r.Context(), "text."+markup, []byte(body), admin.PublishOptions{Headers: map[string][]string{"Note": {body}}})
	r.must(err)
	r.call("POST", "streams/TEXT/consumers/worker/ack", `{"kind":"term","seqs":`+r.take("TEXT", "worker")+"}")
	r.awaitBodies("TEXT_DEAD", body)
	wantInert := func() {
		r.Helper()
		r.seeNo("main script, main img, main b")
		r.must(r.check("window.ran", "undefined"))
	}

	r.logIn()
	for _, page := range []string{"streams/TEXT/messages", "dead-letters/TEXT_DEAD"} {
		r.visit(page)
		r.openMessage("1")
		r.await(`document.querySelector("pre[data-body]")?.textContent`, body)
		r.see("[data-headers]", body)
		r.see(".message", "text."+markup)
		wantInert()
	}
	r.visit("consumers/TEXT/worker")
	r.see("main", body)
	wantInert()
	r.visit("streams")
	r.fill("input[type=search]", markup)
	r.see("main", "match “"+markup)
	wantInert()
}

// testHugeSequences has a letter whose sequence a browser would round to its neighbour's.
func testHugeSequences(r *rig) {
	r.call("POST", "streams", `{"name":"HUGE_DEAD","subjects":["huge_dead.>"],"first_seq":9007199254740993}`)
	r.addStream("HUGE")
	r.call("PUT", "streams/HUGE/consumers/worker", `{"dead_letter":"huge_dead"}`)
	r.publish("huge.new", "a letter")
	r.call("POST", "streams/HUGE/consumers/worker/ack", `{"kind":"term","seqs":`+r.take("HUGE", "worker")+"}")
	r.awaitBodies("HUGE_DEAD", "a letter")
	r.logIn()
	for _, page := range []string{"streams/HUGE_DEAD/messages", "dead-letters/HUGE_DEAD"} {
		r.open(page)
		harness.Await(r, "the page to refuse", func() error {
			return r.check(find("main .failed", "too large")+" ? true : "+find("main .failed button", "")+"?.click()", "true")
		})
	}
}

// testQueues peeks at each kind of queue, and brings back the dead letters of those that have them.
func testQueues(r *rig) {
	r.call("POST", "queues", `{"name":"events","partitions":2}`)
	r.call("POST", "queues/events/send?partition=1", "an entry")
	r.call("POST", "queues", `{"name":"mail.out","dead_letter_queue":"mail.dead"}`)
	r.call("POST", "queues/mail.out/send", "a mail")
	tasks := r.addSQSQueue("tasks", "tasks-dead", "a task")

	r.logIn()
	for _, c := range []struct{ queue, body, header string }{
		{"events", "an entry", "Nats-Msg-Id"}, {"mail.out", "a mail", "Nats-Msg-Id"}, {"tasks", "a task", "urgent"},
	} {
		r.visit("queues/" + c.queue + "/messages")
		r.openMessage("1")
		r.see("pre[data-body]", c.body)
		r.see("[data-headers]", c.header)
	}

	mail := proto.QueueStream("mail.out")
	r.call("POST", "streams/"+mail+"/consumers/"+proto.QueueConsumer+"/ack", `{"kind":"term","seqs":`+r.take(mail, proto.QueueConsumer)+"}")
	tasks.receive() // which uses up its one delivery
	harness.Await(r, "a later receive to give up on the task", func() error {
		_, err := tasks.client.ReceiveMessage(r.Context(), &sqs.ReceiveMessageInput{QueueUrl: tasks.url})
		_, missing := r.api.Message(r.Context(), "tasks-dead", 1)
		return cmp.Or(err, missing)
	})
	for holder, body := range map[string]string{proto.QueueStream("mail.dead"): "a mail", "tasks-dead": "a task"} {
		r.awaitBodies(holder, body)
		r.visit("dead-letters/" + holder)
		r.see(`tr[data-letter="1"]`, body)
		r.must(r.check(`document.querySelector("main").innerText.includes("`+proto.QueueConsumer+`")`, "false"))
		r.click("main button", "Redrive all")
		r.must(r.confirm())
		r.awaitBodies(holder)
	}
	got, err := r.api.ReceiveFromQueue(r.Context(), "mail.out", admin.ReceiveOptions{Wait: admin.Duration(harness.Patience)})
	if r.must(err); len(got) != 1 || string(got[0].Body) != "a mail" {
		r.Errorf("the queue gave %+v", got)
	}
	if m := tasks.receive(); *m.Body != "a task" || aws.ToString(m.MessageAttributes["Priority"].StringValue) != "urgent" {
		r.Errorf("the SQS queue gave %+v", m)
	}
}

type sqsQueue struct {
	*rig
	client *sqs.Client
	url    *string
}

// addSQSQueue makes one that delivers once, for a second, and sends it a message.
func (r *rig) addSQSQueue(name, deadLetters, body string) sqsQueue {
	key, err := r.api.CreateAccessKey(r.Context(), admin.DefaultTenant, admin.AccessKeyOptions{})
	r.must(err)
	client := sqs.New(sqs.Options{
		BaseEndpoint: new(r.cluster.Nodes[0].SQSURL()), Region: "us-east-1", HTTPClient: r.cluster.Nodes[0].HTTPClient(),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: key.AccessKey, SecretAccessKey: key.SecretKey}, nil
		}),
	})
	_, err = client.CreateQueue(r.Context(), &sqs.CreateQueueInput{QueueName: &deadLetters})
	r.must(err)
	made, err := client.CreateQueue(r.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{
		"VisibilityTimeout": "1",
		"RedrivePolicy":     `{"maxReceiveCount":1,"deadLetterTargetArn":"arn:aws:sqs:us-east-1:` + key.AccountID + ":" + deadLetters + `"}`,
	}})
	r.must(err)
	_, err = client.SendMessage(r.Context(), &sqs.SendMessageInput{
		QueueUrl: made.QueueUrl, MessageBody: &body,
		MessageAttributes: map[string]types.MessageAttributeValue{"Priority": {DataType: new("String"), StringValue: new("urgent")}},
	})
	r.must(err)
	return sqsQueue{r, client, made.QueueUrl}
}

func (q sqsQueue) receive() (m types.Message) {
	q.Helper()
	harness.Await(q, "an SQS message", func() error {
		got, err := q.client.ReceiveMessage(q.Context(), &sqs.ReceiveMessageInput{QueueUrl: q.url, MessageAttributeNames: []string{"All"}})
		if err != nil || len(got.Messages) == 0 {
			return cmp.Or(err, errors.New("there is none"))
		}
		m = got.Messages[0]
		return nil
	})
	return m
}
