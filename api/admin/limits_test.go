package admin

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

func TestConnectionsOverTheLimit(t *testing.T) {
	server := httptest.NewUnstartedServer(newFake().handler(Probes | Operator))
	limitConnections(server.Config, 1, 1)
	closed, count := make(chan struct{}, 8), server.Config.ConnState
	server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if count(conn, state); state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	wantStatus := func(conn net.Conn, path string, want int) {
		t.Helper()
		if got := statusOver(conn, path); got != want {
			t.Fatalf("%s gave %d, want %d", path, got, want)
		}
	}

	first, spare := dial(), dial()
	wantStatus(dial(), "/livez", 0)
	<-closed
	wantStatus(spare, "/livez", 200)
	<-closed
	wantStatus(dial(), "/v1/cluster", 503)
	<-closed
	wantStatus(first, "/v1/cluster", 200)
	_ = first.Close()
	<-closed
	wantStatus(dial(), "/v1/cluster", 200)
}

// statusOver returns zero if there is no reply.
func statusOver(conn net.Conn, path string) int {
	_, _ = io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestBodiesShareABudget(t *testing.T) {
	const budget = 64 << 10
	handler := newHandler(newFake().served(), Operator, budget, defaultFeedLimits)
	publish := func(body io.Reader) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/publish/orders.a", body))
		return w
	}
	sized := func(n int) io.Reader { return strings.NewReader(strings.Repeat("x", n)) }

	slow, sending := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { want(t, publish(slow), 200) })
	_, _ = io.Copy(sending, sized(budget+httpguard.UnmeteredBytes))
	_, _ = sending.Write(nil) // returns at the next read, so all before it is charged
	want(t, publish(sized(httpguard.UnmeteredBytes+1)), 503, refusal("busy"))
	want(t, publish(sized(httpguard.UnmeteredBytes)), 200)
	_ = sending.Close()
	serving.Wait()
	want(t, publish(sized(budget+httpguard.UnmeteredBytes+1)), 503, refusal("busy"))
	want(t, publish(sized(budget+httpguard.UnmeteredBytes)), 200)
}

func TestOneTenantLeavesRoomForTheBodiesOfOthers(t *testing.T) {
	const budget = 64 << 10
	handler := newHandler(newFake().served(), Operator, budget, defaultFeedLimits)
	publish := func(tenant string, body io.Reader) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodPost, "/v1/publish/orders.a", body), httptest.NewRecorder()
		r.Header.Set("X-Api-Key", "app@"+tenant)
		handler.ServeHTTP(w, r)
		return w
	}
	metered := func(n int) io.Reader { return strings.NewReader(strings.Repeat("x", httpguard.UnmeteredBytes+n)) }

	slow, sending := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { want(t, publish("greedy", slow), 200) })
	_, _ = io.Copy(sending, metered(budget/2))
	_, _ = sending.Write(nil) // returns at the next read, so all before it is charged
	want(t, publish("greedy", metered(1)), 503, refusal("busy"))
	want(t, publish("other", metered(budget/4)), 200)
	_ = sending.Close()
	serving.Wait()
	want(t, publish("greedy", metered(budget/2)), 200)
}

func TestShortagesAndLimitsHaveTheirStatuses(t *testing.T) {
	f := newFake()
	f.receipt.Err = proto.Errorf(proto.CodeNoRoom, "full")
	want(t, f.ask("POST /v1/publish/orders.a", ""), 507, refusal("no_room"))
	f.failures["CreateStream"] = proto.Errorf(proto.CodeLimit, "too many")
	want(t, f.ask("POST /v1/streams", `{"name":"S"}`), 409, refusal("limit"))
}
