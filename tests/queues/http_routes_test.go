package queues

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/proto/queuewire"
	"github.com/flotillamq/flotilla/tests/melon"
)

func TestAQueuesLifeOverHTTP(t *testing.T) {
	t.Parallel()
	a, b, c := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	queue := webDeclare(t, a, webObject{"exactlyOnce": true})
	path := "/queues/" + queue
	webDeclare(t, b, webObject{"name": queue, "durable": false})
	if q := webFind(t, c, "/queues", queue); q["durable"] != true || q["exactlyOnce"] != true {
		t.Errorf("after a second declaration it is %v", q)
	}

	id := queuewire.NewID()
	first := webObject{"message": "né\x00 😀", "messageId": strings.ToUpper(id), "persistent": true}
	webWant(t, b, "POST "+path+"/publish", first, http.StatusOK, `{"success":true,"messageId":"`+id+`"}`)
	webWant(t, c, "POST "+path+"/publish", first, http.StatusOK, `{"success":false,"messageId":"`+id+`","duplicate":true}`)
	webWant(t, c, "POST "+path+"/publish", webObject{"message": "late", "ttlMs": 0}, http.StatusOK, `"expired":true`)
	webPublish(t, a, queue, "", "purged", "purged too")
	webWantHeld(t, b, queue, 4, 0)
	if got := webDo(t, c, "GET "+path+"/consume", nil); got["message"] != first["message"] || got["messageId"] != id || got["redelivered"] != false {
		t.Errorf("consumed %v, want %v", got, first)
	}
	webConsume(t, a, queue, "")
	webWantHeld(t, b, queue, 2, 0)

	webWant(t, c, "POST "+path+"/purge", nil, http.StatusOK, `"success":true`)
	webPublish(t, a, queue, "after")
	webConsume(t, b, queue, "after")

	webWant(t, a, "DELETE "+path, nil, http.StatusOK, `"success":true`)
	for _, route := range []string{"POST " + path + "/publish", "GET " + path + "/consume", "POST " + path + "/purge", "DELETE " + path} {
		webWant(t, b, route, first, http.StatusNotFound, "does not exist")
	}
}

func TestBadRequestsOverHTTP(t *testing.T) {
	t.Parallel()
	n := cluster.Nodes[0]
	queue := webDeclare(t, n, nil)
	webWant(t, n, "POST /queues/declare", webObject{"name": "a..b"}, http.StatusBadRequest, `queue name \"a..b\" is not valid`)
	webWant(t, n, "POST /queues/declare", []byte(`{"name":`), http.StatusBadRequest, "not valid JSON")
	webWant(t, n, "POST /queues/"+queue+"/publish", webObject{"message": strings.Repeat("x", 1<<20+1)}, http.StatusBadRequest, "the limit is 1048576")
	webWant(t, n, "GET /queues/_grp:"+queue+":nobody/consume", nil, http.StatusNotFound, "has no group")
	webWant(t, n, "GET /management", nil, http.StatusOK, "<title>")
	webWant(t, n, "GET /v1/nothing", nil, http.StatusNotFound, `"code":"not_found"`)
}

func TestAnExpiredMessageIsDeadLetteredOverHTTP(t *testing.T) {
	t.Parallel()
	n := cluster.Nodes[1]
	letters := webDeclare(t, n, nil)
	queue := webDeclare(t, n, webObject{"deadLetterQueue": letters, "defaultTtlMs": 1})
	id := webDo(t, n, "POST /queues/"+queue+"/publish", webObject{"message": "stale"})["messageId"]
	webWant(t, n, "GET /queues/"+letters+"/consume", nil, http.StatusOK, fmt.Sprintf(`{"messageId":%q,"message":"stale","redelivered":true}`, id))
}

func TestLongPollsOnEveryNodeAreWokenOverHTTP(t *testing.T) {
	t.Parallel()
	queue := webDeclare(t, cluster.Nodes[0], nil)
	var polls sync.WaitGroup
	got := make([]struct{ Message string }, len(cluster.Nodes))
	for i, n := range cluster.Nodes {
		polls.Go(func() {
			if err := n.HTTP(http.MethodGet, "/queues/"+queue+"/consume", &got[i]); err != nil {
				t.Error(err)
			}
		})
	}
	defer polls.Wait()
	webAwaitWaiting(t, cluster.Nodes[0], queue, len(got))
	webPublish(t, cluster.Nodes[1], queue, "a", "b", "c")
	polls.Wait()
	if all := got[0].Message + got[1].Message + got[2].Message; len(all) != 3 || strings.Trim("abc", all) != "" {
		t.Errorf("the polls got %v, want a message each", got)
	}
	webWantHeld(t, cluster.Nodes[2], queue, 0, 0)
}

func TestAnEmptyLongPollEndsOverHTTP(t *testing.T) {
	t.Parallel()
	queue := webDeclare(t, cluster.Nodes[0], nil)
	webWant(t, cluster.Live(leaderOf(cluster, queue))[0], "GET /queues/"+queue+"/consume", nil, http.StatusOK, `{"message":null}`)
}

func TestStatusAndMetricsOverHTTP(t *testing.T) {
	t.Parallel()
	n := cluster.Nodes[2]
	queue := webDeclare(t, n, nil)
	webPublish(t, n, queue, "one", "two")
	webConsume(t, n, queue, "one")
	for _, line := range []string{
		`melonmq_messages_published_total{queue="%s",replicated="false",source="http"} 2`,
		`melonmq_messages_consumed_total{queue="%s",redelivered="false",source="http"} 1`,
		`melonmq_operation_duration_ms_count{operation="publish",queue="%s",redelivered="",replicated="false",source="http"} 2`,
	} {
		webWant(t, n, "GET /metrics", nil, http.StatusOK, fmt.Sprintf(line+"\n", queue))
	}

	stats := webDo(t, n, "GET /stats", nil)
	published, _ := stats["metrics"].(webObject)["counter.messages_published"].(float64)
	if published < 2 || !regexp.MustCompile(`^00:\d\d:\d\d\.\d{7}$`).MatchString(stats["uptime"].(string)) || webFind(t, n, "/stats", queue) == nil {
		t.Errorf("the stats are %v", stats)
	}
	webWant(t, n, "GET /health", nil, http.StatusOK, `"status":"healthy","tcpServer":"listening"`)
	status := webDo(t, n, "GET /cluster/status", nil)
	leader, _ := status["leaderNodeId"].(string)
	if status["enabled"] != true || status["nodeAddress"] != "http://"+n.HTTPAddr || status["hasWriteQuorum"] != true ||
		status["activeNodes"] != 3.0 || cluster.Node(leader) == nil || status["isLeader"] != (leader == n.Name) {
		t.Errorf("the cluster's status is %v", status)
	}

	webDo(t, cluster.Nodes[0], "DELETE /queues/"+queue, nil)
	var text []byte
	if err := n.HTTP(http.MethodGet, "/metrics", &text); err != nil || strings.Contains(string(text), queue) {
		t.Errorf("the metrics still name a deleted queue, or: %v", err)
	}
}

func TestGroupsAreQueuesAndStreamsAreHiddenOverHTTP(t *testing.T) {
	t.Parallel()
	n, member := cluster.Nodes[0], tcpDial(t, 1)
	queue, log := webDeclare(t, n, nil), tcpDeclare(t, member, tcpStream(1))
	group := "_grp:" + queue + ":a/b c"
	escaped := url.PathEscape(group)
	member.Must("SETPREFETCH", melon.Fields{"prefetch": 1})
	member.Subscribe(queue, melon.Fields{"group": "a/b c"})
	webPublish(t, n, queue, "one", "two", "three")
	member.Expect("one")
	webConsume(t, n, escaped, "two")
	webWantHeld(t, n, group, 1, 1)

	webDo(t, n, "POST /queues/"+escaped+"/purge", nil)
	webWantHeld(t, n, group, 0, 0)
	webDo(t, n, "DELETE /queues/"+escaped, nil)
	webWantHeld(t, n, queue, 3, 0)
	if webFind(t, n, "/queues", group) != nil || webFind(t, n, "/queues", log) != nil {
		t.Error("the list has a deleted group, or a stream queue")
	}
	webWant(t, n, "DELETE /queues/"+log, nil, http.StatusNotFound, "is a stream queue")
	webWant(t, n, "POST /queues/declare", webObject{"name": log}, http.StatusBadRequest, "exists as a stream queue")
}
