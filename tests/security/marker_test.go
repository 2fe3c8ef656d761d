package security

import (
	"bytes"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// marker has a length that divides by three, so that a body which starts with it shows in base64 too.
const marker = "xq9marker"

// Every door gets the marker in bodies, headers and secrets, in requests that succeed and that fail.
func TestNoBodyOrSecretIsLoggedOrStoredInClear(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Size: 1, Closed: true, Prepare: func(n *harness.Node) {
		n.Args = append(n.Args, "--log-level", "debug")
		setDiskKeys(n, marker+" is in the key for the files too")
	}})
	n := c.Nodes[0]
	q := newQueueTenant(t, n, "acme", nil)
	q.operate("PATCH", q.path, melon.Fields{"audit_data": true}, nil)
	q.operate("POST", q.path+"/credentials", melon.Fields{"name": "ann", "role": "admin", "kind": "password", "password": marker + "-right"}, nil)
	m, who := &matrix{T: t, node: n}, newActor(q, "admin", false)
	guesser := actor{marker, aws.Credentials{AccessKeyID: marker, SecretAccessKey: marker}}
	body64 := base64.StdEncoding.EncodeToString([]byte(marker))

	tryNATS(m, who, "", `$JS.API.STREAM.CREATE.S {"name":"S","subjects":["s"]}`)
	conn, err := n.Dial(nats.UserInfo("ann+acme", marker+"-right"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, header := range []nats.Header{{"Private": {marker}}, {"Nats-Expected-Last-Sequence": {marker}}} {
		if _, err := conn.RequestMsg(&nats.Msg{Subject: "s", Header: header, Data: []byte(marker)}, harness.Patience); err != nil {
			t.Fatal(err)
		}
	}
	for _, login := range []nats.Option{nats.UserInfo("ann+acme", marker), nats.UserInfo(marker, "swapped"), nats.Token(marker)} {
		if _, err := n.Dial(login); err == nil {
			t.Fatal("a guess was let in")
		}
	}
	tryNATS(m, who, "", "$JS.API.STREAM.CREATE.T "+marker)
	tryQueue(m, who, "PUBLISH", `{"queue":"Q","bodyBase64":"`+body64+`"}`)
	tryQueue(m, who, "PUBLISH", `{"queue":"Q","bodyBase64":"`+marker+`!"}`)
	tryQueue(m, actor{}, "AUTH", `{"username":"`+marker+`","password":"`+marker+`"}`)
	trySQS(m, who, "CreateQueue", `{"QueueName":"L"}`)
	for _, sender := range []actor{who, guesser} {
		for _, end := range []string{`"}`, ""} {
			tryWeb(m, sender, "POST /queues/Q/publish", `{"message":"`+marker+end)
			tryWeb(m, sender, "POST /v1/publish/s", marker)
			tryWeb(m, sender, "POST /v1/tenants/acme/credentials", `{"name":"no name","kind":"password","password":"`+marker+end)
			trySQS(m, sender, "SendMessage", `{"QueueUrl":"`+n.SQSURL()+"/"+q.AccountID+`/L","MessageBody":"`+marker+end)
		}
	}
	tryWeb(m, who, "DELETE /v1/tenants/acme/keys/"+marker, "")
	tryWeb(m, who, "DELETE /v1/tenants/acme/credentials/"+marker, "")
	for _, garbage := range []string{n.NATSAddr, n.QueueAddr, n.HTTPAddr, n.SQSAddr} {
		sendGarbage(t, garbage, marker+" "+marker+"\r\n\r\n")
	}

	places := map[string][]byte{}
	for _, path := range []string{"/v1/audit?limit=1000", "/metrics", "/stats", "/v1/usage", "/v1/backup", "/v1/tenants/acme/credentials"} {
		var page []byte
		n.MustCall(http.MethodGet, path, nil, &page)
		places[path] = page
	}
	var usage struct {
		MessagesIn int `json:"messages_in"`
	}
	if n.MustCall(http.MethodGet, q.path+"/usage", nil, &usage); usage.MessagesIn != 6 || !bytes.Contains(places["/v1/audit?limit=1000"], []byte("message.publish")) {
		t.Fatalf("%d marked messages were stored, want 6, and the audit log has %s", usage.MessagesIn, places["/v1/audit?limit=1000"])
	}
	visitFiles(t, n, func(path string, contents []byte) { places["before the stop, "+path] = contents })
	n.Stop()
	visitFiles(t, n, func(path string, contents []byte) { places[path] = contents })
	places["the log"] = []byte(n.Log())
	for place, contents := range places {
		for _, secret := range []string{marker, body64, who.token, who.key.SecretAccessKey, q.SecretKey, c.Token, c.Key} {
			if i := bytes.Index(contents, []byte(secret)); i >= 0 && secret != "" {
				t.Errorf("%s has %q", place, contents[max(i-200, 0):i+len(secret)])
			}
		}
	}
}

// sendGarbage returns once the node has hung up.
func sendGarbage(t *testing.T, address, text string) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if _, err := io.Copy(socket, strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	_ = socket.(*net.TCPConn).CloseWrite() // the node may have been first
	_, _ = io.Copy(io.Discard, socket)     // likewise
}
