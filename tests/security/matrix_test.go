package security

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/nats-io/nats.go"

	natsdoor "github.com/flotillamq/flotilla/api/nats"
	"github.com/flotillamq/flotilla/api/queue"
	"github.com/flotillamq/flotilla/api/queue/web"
	"github.com/flotillamq/flotilla/api/sqs"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// A table has a row for each action of a protocol: its name as the door lists it, the least role,
// and what to send. A star needs that role over the cluster, and "anyone" not even a login. What
// deletes something comes after what needs it. The routes under /v1 are in opsRoutes.
const (
	natsActions = `
publish | app | free.subject hello
capture | app | own.subject hello
$JS.API.INFO | read | $JS.API.INFO
$JS.API.STREAM.CREATE.* | app | $JS.API.STREAM.CREATE.NEW {"name":"NEW"}
$JS.API.STREAM.UPDATE.* | app | $JS.API.STREAM.UPDATE.NEW {"name":"NEW","max_msgs":9}
$JS.API.STREAM.INFO.* | read | $JS.API.STREAM.INFO.S
$JS.API.STREAM.NAMES | read | $JS.API.STREAM.NAMES
$JS.API.STREAM.LIST | read | $JS.API.STREAM.LIST
$JS.API.STREAM.MSG.GET.* | read | $JS.API.STREAM.MSG.GET.S {"seq":1}
$JS.API.DIRECT.GET.> | read | $JS.API.DIRECT.GET.S {"seq":1}
$JS.API.CONSUMER.CREATE.* | app | $JS.API.CONSUMER.CREATE.S {"stream_name":"S","config":{}}
$JS.API.CONSUMER.CREATE.*.* | app | $JS.API.CONSUMER.CREATE.S.A {"stream_name":"S","config":{"durable_name":"A"}}
$JS.API.CONSUMER.CREATE.*.*.> | app | $JS.API.CONSUMER.CREATE.S.B.own.subject {"stream_name":"S","config":{"name":"B","filter_subject":"own.subject"}}
$JS.API.CONSUMER.DURABLE.CREATE.*.* | app | $JS.API.CONSUMER.DURABLE.CREATE.S.D {"stream_name":"S","config":{"durable_name":"D"}}
$JS.API.CONSUMER.INFO.*.* | read | $JS.API.CONSUMER.INFO.S.C
$JS.API.CONSUMER.NAMES.* | read | $JS.API.CONSUMER.NAMES.S
$JS.API.CONSUMER.LIST.* | read | $JS.API.CONSUMER.LIST.S
$JS.API.CONSUMER.MSG.NEXT.*.* | app | $JS.API.CONSUMER.MSG.NEXT.S.C {"batch":1,"no_wait":true}
$JS.ACK.> | app | $JS.ACK.S.C.1.1.1.1.0 +ACK
$JS.FC.> | read | $JS.FC.S.C.none
$JS.API.CONSUMER.PAUSE.*.* | operator | $JS.API.CONSUMER.PAUSE.S.C {"pause_until":"2100-01-01T00:00:00Z"}
$JS.API.CONSUMER.UNPIN.*.* | operator | $JS.API.CONSUMER.UNPIN.S.C {"group":"g"}
$JS.API.CONSUMER.LEADER.STEPDOWN.*.* | operator | $JS.API.CONSUMER.LEADER.STEPDOWN.S.C
$JS.API.STREAM.LEADER.STEPDOWN.* | operator | $JS.API.STREAM.LEADER.STEPDOWN.S
$JS.API.STREAM.PEER.REMOVE.* | operator | $JS.API.STREAM.PEER.REMOVE.S {"peer":"ghost"}
$JS.API.STREAM.SNAPSHOT.* | admin | $JS.API.STREAM.SNAPSHOT.S {"deliver_subject":"_INBOX.chunks"}
$JS.SNAPSHOT.ACK.> | read | $JS.SNAPSHOT.ACK.S.none.1.1
$JS.API.STREAM.RESTORE.* | admin | $JS.API.STREAM.RESTORE.BACK {"config":{"name":"BACK"},"state":{}}
$JS.SNAPSHOT.RESTORE.> | read | $JS.SNAPSHOT.RESTORE.BACK.none
$JS.API.CONSUMER.DELETE.*.* | app | $JS.API.CONSUMER.DELETE.S.C
$JS.API.STREAM.MSG.DELETE.* | operator | $JS.API.STREAM.MSG.DELETE.S {"seq":1}
$JS.API.STREAM.PURGE.* | operator | $JS.API.STREAM.PURGE.S
$JS.API.STREAM.DELETE.* | operator | $JS.API.STREAM.DELETE.S
$JS.API.META.LEADER.STEPDOWN | operator* | $JS.API.META.LEADER.STEPDOWN
$JS.API.SERVER.REMOVE | admin* | $JS.API.SERVER.REMOVE {"peer":"ghost"}
$SYS.REQ.USER.INFO | read | $SYS.REQ.USER.INFO
$SYS.REQ.ACCOUNT.PING.CONNZ | read | $SYS.REQ.ACCOUNT.PING.CONNZ
$SYS.REQ.SERVER.*.CONNZ | read | $SYS.REQ.SERVER.PING.CONNZ
$SYS.REQ.SERVER.* | read* | $SYS.REQ.SERVER.PING
$SYS.REQ.SERVER.*.JSZ | read* | $SYS.REQ.SERVER.PING.JSZ
$SYS.REQ.SERVER.*.STATSZ | read* | $SYS.REQ.SERVER.PING.STATSZ
$SYS.REQ.SERVER.*.VARZ | read* | $SYS.REQ.SERVER.PING.VARZ`

	// The rows that need only a login change nothing but their own connection.
	queueActions = `
HELLO | anyone | {"version":1}
HEARTBEAT | anyone | {}
AUTH | anyone | {"password":"{token}"}
SETPREFETCH | read | {"prefetch":1}
CREDIT | read | {"queue":"T","count":1}
UNSUBSCRIBE | read | {"queue":"Q"}
LOCATE | read | {"queue":"Q"}
DECLAREQUEUE | app | {"queue":"NEW"}
DECLAREEXCHANGE | app | {"exchange":"NEW"}
BINDQUEUE | app | {"exchange":"E","queue":"Q","routingKey":"new"}
UNBINDQUEUE | app | {"exchange":"E","queue":"Q","routingKey":"k"}
PUBLISH | app | {"queue":"Q","bodyBase64":"aGk="}
TOUCH | app | {"receipt":"{receipt}"}
NACK | app | {"receipt":"{receipt}"}
ACKPUBLISH | app | {"receipt":"{receipt}","messages":[{"queue":"Q","bodyBase64":"aGk="}]}
ACK | app | {"receipt":"{receipt}"}
STREAMACK | app | {"queue":"T","group":"g","offset":0}
CONSUMESUBSCRIBE | app | {"queue":"Q"}`

	webActions = `
GET /health | read
GET /stats | read
GET /cluster/status | read
GET /metrics | read
GET /queues | read
GET /queues/inactive | read
GET /queues/gc/status | read
POST /queues/declare | app | {"name":"NEW"}
POST /queues/{name}/publish | app | {"message":"hello"}
GET /queues/{name}/consume | app
POST /queues/gc | operator
POST /queues/{name}/purge | operator
DELETE /queues/{name} | operator`

	sqsActions = `
ListQueues | read | {}
GetQueueUrl | read | {"QueueName":"L","QueueOwnerAWSAccountId":"{account}"}
GetQueueAttributes | read | {{url},"AttributeNames":["All"]}
ListQueueTags | read | {{url}}
ListDeadLetterSourceQueues | read | {{url}}
ListMessageMoveTasks | read | {{arn}}
CreateQueue | app | {"QueueName":"NEW"}
SetQueueAttributes | app | {{url},"Attributes":{"VisibilityTimeout":"9"}}
TagQueue | app | {{url},"Tags":{"new":"x"}}
UntagQueue | app | {{url},"TagKeys":["k"]}
AddPermission | app | {{url},"Label":"l","AWSAccountIds":["111111111111"],"Actions":["SendMessage"]}
RemovePermission | app | {{url},"Label":"l"}
SendMessage | app | {{url},"MessageBody":"hello"}
SendMessageBatch | app | {{url},"Entries":[{"Id":"a","MessageBody":"hello"}]}
ChangeMessageVisibility | app | {{url},"ReceiptHandle":"{handle}","VisibilityTimeout":0}
ChangeMessageVisibilityBatch | app | {{url},"Entries":[{"Id":"a","ReceiptHandle":"{handle}","VisibilityTimeout":0}]}
DeleteMessage | app | {{url},"ReceiptHandle":"{handle}"}
DeleteMessageBatch | app | {{url},"Entries":[{"Id":"a","ReceiptHandle":"{handle}"}]}
ReceiveMessage | app | {{url}}
StartMessageMoveTask | operator | {{arn}}
CancelMessageMoveTask | operator | {"TaskHandle":"{task}"}
PurgeQueue | operator | {{url}}
DeleteQueue | operator | {{url}}`
)

// private is in all that the owner has stored.
const private = "ownersown"

// actor has a credential for each door. The zero value is nobody.
type actor struct {
	token string
	key   aws.Credentials
}

// matrix has a node, and the owner of what the tables act on.
type matrix struct {
	*testing.T
	node   *harness.Node
	owner  *queueTenant
	roles  map[string]actor
	values *strings.Replacer
}

// attempt says whether a door refused for want of rights, and what it said.
type attempt func(m *matrix, who actor, name, request string) (refused bool, reply string)

func newActor(q *queueTenant, role string, overCluster bool) actor {
	var made struct {
		Secret    string
		AccessKey string `json:"access_key"`
		SecretKey string `json:"secret_key"`
	}
	q.operate("POST", q.path+"/credentials", melon.Fields{"name": role, "role": role, "cluster": overCluster}, &made)
	q.operate("POST", q.path+"/keys", melon.Fields{"role": role}, &made)
	return actor{made.Secret, aws.Credentials{AccessKeyID: made.AccessKey, SecretAccessKey: made.SecretKey}}
}

func TestEveryActionAsEveryone(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{Size: 1, Closed: true}).Nodes[0]
	wide := map[string]actor{}
	for _, role := range opsRoles {
		wide[role] = newActor(&queueTenant{t: t, node: n, path: "/v1/tenants/$G"}, role, true)
	}
	var frames []string
	for _, kind := range queue.FrameTypes() {
		frames = append(frames, fmt.Sprint(kind))
	}
	for name, door := range map[string]struct {
		table  string
		served []string
		try    attempt
	}{
		"nats":  {natsActions, append(natsdoor.Subjects(), "publish", "capture"), tryNATS},
		"queue": {queueActions, frames, tryQueue},
		"web":   {webActions, web.Routes("/metrics"), tryWeb},
		"sqs":   {sqsActions, sqs.Actions(), trySQS},
	} {
		t.Run(name, func(t *testing.T) {
			m, rows := newMatrix(t, n, name), parseTable(t, door.table, door.served)
			m.tryOutsiders(rows, door.try, newActor(newQueueTenant(t, n, name+"-rival", nil), "admin", false))
			for _, r := range rows {
				least, overCluster := strings.CutSuffix(r.least, "*")
				for rank, role := range opsRoles {
					below := rank < slices.Index(opsRoles, least)
					m.want(door.try, m.roles[role], role, r, below || overCluster)
					if overCluster {
						m.want(door.try, wide[role], role+" over the cluster", r, below)
					}
				}
			}
		})
	}
}

type row struct{ name, least, request string }

func parseTable(t *testing.T, table string, served []string) (rows []row) {
	var listed []string
	for line := range strings.Lines(strings.TrimSpace(table)) {
		cells := append(strings.Split(strings.TrimSpace(line), " | "), "")
		rows, listed = append(rows, row{cells[0], cells[1], cells[2]}), append(listed, cells[0])
	}
	if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(slices.Values(served))) {
		t.Fatalf("the table has %q,\nbut the door serves %q", listed, slices.Sorted(slices.Values(served)))
	}
	return rows
}

func (m *matrix) want(try attempt, who actor, called string, r row, refusal bool) (reply string) {
	m.Helper()
	refused, reply := try(m, who, r.name, strings.ReplaceAll(m.values.Replace(r.request), "{token}", m.roles["read"].token))
	if refused != refusal {
		m.Errorf("%s as %s: got %.300q, want it refused: %v", r.name, called, reply, refusal)
	}
	return reply
}

// tryOutsiders has nobody, and another tenant's administrator, use the owner's names and receipts.
func (m *matrix) tryOutsiders(rows []row, try attempt, stranger actor) {
	before := m.holdings()
	for _, r := range rows {
		told := m.want(try, actor{}, "nobody", r, r.least != "anyone")
		if r.name != "AUTH" {
			_, reply := try(m, stranger, r.name, m.values.Replace(r.request))
			told += reply
		}
		if strings.Contains(told, private) {
			m.Errorf("%s tells an outsider %.500q", r.name, told)
		}
	}
	if after := m.holdings(); after != before {
		m.Errorf("outsiders changed\n%s\ninto\n%s", before, after)
	}
}

// holdings describes all that the owner has, as a backup does.
func (m *matrix) holdings() string {
	admin, all := m.node.As(m.roles["admin"].token), ""
	var list struct{ Streams []struct{ Name string } }
	admin.MustCall("GET", "/v1/streams", nil, &list)
	for _, stream := range list.Streams {
		var archive []byte
		admin.MustCall("GET", "/v1/streams/"+stream.Name+"/backup", nil, &archive)
		all += fmt.Sprintf("%s %x\n", stream.Name, sha256.Sum256(archive))
	}
	var exchanges []byte
	admin.MustCall("GET", "/v1/exchanges", nil, &exchanges)
	return all + string(exchanges)
}

func newMatrix(t *testing.T, n *harness.Node, door string) *matrix {
	m := &matrix{T: t, node: n, owner: newQueueTenant(t, n, private+"-"+door, nil), roles: map[string]actor{}, values: strings.NewReplacer()}
	for _, role := range opsRoles {
		m.roles[role] = newActor(m.owner, role, false)
	}
	switch admin := m.roles["admin"]; door {
	case "nats":
		m.mustNATS(`$JS.API.STREAM.CREATE.S {"name":"S","description":"` + private + `","subjects":["own.>"],"allow_direct":true}`)
		m.mustNATS(`$JS.API.CONSUMER.CREATE.S.C {"stream_name":"S","config":{"durable_name":"C","description":"` + private + `","ack_policy":"explicit","ack_wait":3600000000000}}`)
		m.mustNATS("own.subject " + private)
		m.mustNATS("own.subject " + private)
		m.mustNATS("$JS.API.CONSUMER.MSG.NEXT.S.C")
		n.As(admin.token).Connect(nats.Name(private))
	case "sqs":
		m.prepareSQS(admin)
	default:
		c := m.dialQueue(admin)
		c.Publish("Q", private, private)
		c.Publish(private, "x")
		c.Must("DECLAREQUEUE", melon.Fields{"queue": "T", "mode": "stream"})
		c.Publish("T", private)
		c.Must("DECLAREEXCHANGE", melon.Fields{"exchange": "E"})
		c.Must("BINDQUEUE", melon.Fields{"exchange": "E", "queue": "Q", "routingKey": "k"})
		c.Must("SETPREFETCH", melon.Fields{"prefetch": 1})
		c.Subscribe("Q")
		m.values = strings.NewReplacer("{receipt}", c.Expect(private).Text("receipt"))
		c.Must("UNSUBSCRIBE", melon.Fields{"queue": "Q"})
	}
	return m
}

func (m *matrix) mustNATS(request string) {
	m.Helper()
	if refused, reply := tryNATS(m, m.roles["admin"], "", request); refused || reply == "" || strings.Contains(reply, `"error"`) {
		m.Fatalf("%s: %s", request, reply)
	}
}

func tryNATS(m *matrix, who actor, _, request string) (bool, string) {
	conn, err := m.node.Dial(nats.Token(who.token), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if errors.Is(err, nats.ErrAuthorization) {
		return true, err.Error()
	} else if err != nil {
		m.Fatal(err)
	}
	defer conn.Close()
	subject, body, _ := strings.Cut(request, " ")
	inbox, err := conn.SubscribeSync(nats.NewInbox())
	if err == nil {
		err = errors.Join(conn.PublishRequest(subject, inbox.Subject, []byte(body)), conn.Flush())
	}
	reply := new(nats.Msg)
	if err == nil && conn.LastError() == nil {
		if reply, err = inbox.NextMsg(harness.Patience); errors.Is(err, nats.ErrNoResponders) {
			return strings.HasPrefix(subject, "$SYS.") || conn.LastError() != nil, "" // which is how nats-server hides those
		}
	}
	switch {
	case errors.Is(conn.LastError(), nats.ErrPermissionViolation):
		return true, conn.LastError().Error()
	case err != nil:
		m.Fatalf("%s: %v", request, err)
	}
	return bytes.Contains(reply.Data, []byte(`"code":403`)) || reply.Header.Get("Status") == "403", string(reply.Data)
}

func (m *matrix) dialQueue(who actor) *melon.Client {
	c := melon.Dial(m.T, m.node.QueueAddr).Hello()
	if who.token != "" {
		c.Must("AUTH", melon.Fields{"password": who.token})
	}
	return c
}

func tryQueue(m *matrix, who actor, kind, payload string) (bool, string) {
	c := m.dialQueue(who)
	defer c.Close()
	var fields melon.Fields
	if err := json.Unmarshal([]byte(payload), &fields); err != nil {
		m.Fatal(err)
	}
	reply := c.Call(kind, fields)
	return reply.Text("code") == "forbidden" || reply.Text("code") == "unauthenticated", reply.String()
}

func (m *matrix) send(request *http.Request) (refused bool, body string) {
	reply, err := m.node.HTTPClient().Do(request)
	if err != nil {
		m.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		m.Fatal(err)
	}
	return reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden, string(text)
}

func (m *matrix) request(method, url, body string) *http.Request {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		m.Fatal(err)
	}
	return request
}

func tryWeb(m *matrix, who actor, route, body string) (bool, string) {
	method, path, _ := strings.Cut(strings.ReplaceAll(route, "{name}", "Q"), " ")
	request := m.request(method, m.node.HTTPURL()+path, body)
	request.Header.Set("X-Api-Key", who.token)
	return m.send(request)
}

func trySQS(m *matrix, who actor, action, body string) (bool, string) {
	request, sum := m.request("POST", m.node.SQSURL(), body), sha256.Sum256([]byte(body))
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	request.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	if who.key.HasKeys() {
		if err := v4.NewSigner().SignHTTP(m.Context(), who.key, request, hex.EncodeToString(sum[:]), "sqs", "us-east-1", time.Now()); err != nil {
			m.Fatal(err)
		}
	}
	refused, reply := m.send(request)
	return refused && !strings.Contains(reply, "PurgeQueueInProgress"), reply // that is a 403 too
}

// prepareSQS leaves queue L with a message in flight, and a move out of it that has ended.
func (m *matrix) prepareSQS(admin actor) {
	var made struct {
		Messages   []struct{ ReceiptHandle string }
		TaskHandle string
	}
	arn := "arn:aws:sqs:us-east-1:" + m.owner.AccountID + ":L"
	place := []string{"{account}", m.owner.AccountID, "{url}", `"QueueUrl":"` + m.node.SQSURL() + "/" + m.owner.AccountID + `/L"`, "{arn}", `"SourceArn":"` + arn + `"`}
	for _, step := range [][2]string{
		{"CreateQueue", `{"QueueName":"L","tags":{"k":"` + private + `"}}`},
		{"CreateQueue", `{"QueueName":"` + private + `","Attributes":{"RedrivePolicy":"{\"deadLetterTargetArn\":\"` + arn + `\",\"maxReceiveCount\":1}"}}`},
		{"StartMessageMoveTask", `{{arn}}`},
		{"SendMessage", `{{url},"MessageBody":"` + private + `"}`},
		{"SendMessage", `{{url},"MessageBody":"` + private + `"}`},
		{"ReceiveMessage", `{{url},"VisibilityTimeout":3600,"WaitTimeSeconds":20}`},
	} {
		_, reply := trySQS(m, admin, step[0], strings.NewReplacer(place...).Replace(step[1]))
		if err := json.Unmarshal([]byte(reply), &made); err != nil || strings.Contains(reply, "__type") {
			m.Fatalf("%s: %s", step[0], reply)
		}
	}
	m.values = strings.NewReplacer(append(place, "{handle}", made.Messages[0].ReceiptHandle, "{task}", made.TaskHandle)...)
}
