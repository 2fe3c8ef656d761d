package queues

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
)

type webObject = map[string]any

// webDo sends "METHOD path", and returns the JSON of a success.
func webDo(t *testing.T, n *harness.Node, route string, request any) (reply webObject) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if err := n.Call(method, path, request, &reply); err != nil {
		t.Fatal(err)
	}
	return reply
}

// webWant checks the status of a request, and looks for part in its reply.
func webWant(t *testing.T, n *harness.Node, route string, request any, status int, part string) {
	t.Helper()
	var body []byte
	method, path, _ := strings.Cut(route, " ")
	got, err := http.StatusOK, n.Call(method, path, request, &body)
	if refusal, ok := errors.AsType[*harness.StatusError](err); ok {
		got, body = refusal.Status, []byte(refusal.Body)
	} else if err != nil {
		t.Fatal(err)
	}
	if got != status || !strings.Contains(string(body), part) {
		t.Errorf("%s on %s: got %d %.2000s, want %d with %s", route, n.Name, got, body, status, part)
	}
}

// webDeclare declares a durable queue with a new name, and any further settings.
func webDeclare(t *testing.T, n *harness.Node, settings webObject) (queue string) {
	t.Helper()
	request := webObject{"name": uniqueName(t), "durable": true}
	maps.Copy(request, settings)
	return webDo(t, n, "POST /queues/declare", request)["queue"].(string)
}

func webPublish(t *testing.T, n *harness.Node, queue string, messages ...string) {
	t.Helper()
	for _, message := range messages {
		webWant(t, n, "POST /queues/"+queue+"/publish", webObject{"message": message}, http.StatusOK, `"success":true`)
	}
}

// webConsume wants these messages next.
func webConsume(t *testing.T, n *harness.Node, queue string, messages ...string) {
	t.Helper()
	for _, message := range messages {
		if reply := webDo(t, n, "GET /queues/"+queue+"/consume", nil); reply["message"] != message {
			t.Fatalf("consumed %v from %s, want %q", reply, queue, message)
		}
	}
}

// webFind returns a queue's entry in the list at path, or nil.
func webFind(t *testing.T, n *harness.Node, path, queue string) webObject {
	t.Helper()
	list := webDo(t, n, "GET "+path, nil)["queues"].([]any)
	if i := slices.IndexFunc(list, func(q any) bool { return q.(webObject)["name"] == queue }); i >= 0 {
		return list[i].(webObject)
	}
	return nil
}

func webWantHeld(t *testing.T, n *harness.Node, queue string, pending, inFlight float64) {
	t.Helper()
	if q := webFind(t, n, "/queues", queue); q["pendingMessages"] != pending || q["inFlightMessages"] != inFlight {
		t.Errorf("%s is listed as %v, want %v pending and %v in flight", queue, q, pending, inFlight)
	}
}

// webAwaitWaiting waits until a queue's leader has that many polls and subscribers.
func webAwaitWaiting(t *testing.T, n *harness.Node, queue string, want int) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%d clients to wait for %s", want, queue), func() error {
		var info struct{ Waiting int }
		err := n.HTTP(http.MethodGet, "/v1/streams/"+queue+"/consumers/"+proto.QueueConsumer, &info)
		if err == nil && info.Waiting != want {
			err = fmt.Errorf("%d do", info.Waiting)
		}
		return err
	})
}
