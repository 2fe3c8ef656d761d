package monitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
)

// fakeStreams names each stream after its id.
type fakeStreams struct{}

func (fakeStreams) Survey(_ context.Context, _ string, survey jetstream.Survey) (details []jetstream.StreamDetail, _ error) {
	for _, id := range slices.Sorted(maps.Keys(survey.Streams)) {
		if survey.Streams[id] {
			details = append(details, jetstream.StreamDetail{Name: fmt.Sprint(uint64(id))})
		}
	}
	return details, nil
}

func (fakeStreams) Probe(context.Context, string, string, string) error {
	return proto.Errorf(proto.CodeUnavailable, "no leader")
}

// fakeClients has one that has not logged in, and a closed one of a deleted tenant.
func fakeClients(wanted func(*proto.Identity) bool) (open, closed []Client) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	subscribed := func() []Subscription { return []Subscription{{Subject: "b.c"}, {Subject: "a"}} }
	unwanted := func(c Client) bool { return !wanted(c.Identity) }
	return slices.DeleteFunc([]Client{
		{ID: 3, Identity: &proto.Identity{}, Start: at(3), Active: at(4), Pending: 1, Counts: Counts{OutMessages: 5}},
		{ID: 1, Identity: &proto.Identity{Tenant: proto.DefaultTenant}, Start: at(1), Active: at(5), Counts: Counts{OutMessages: 1}},
		{ID: 2, Identity: &proto.Identity{Tenant: "acme", AccountID: "1", Name: "u"}, Start: at(2), Active: at(6), Subscriptions: 2, List: subscribed},
	}, unwanted), slices.DeleteFunc([]Client{{ID: 4, Identity: &proto.Identity{Tenant: "acme", AccountID: "2"}, Stop: at(9), Reason: "Client Closed"}}, unwanted)
}

func get(m *Monitor, path string) (status int, body string) { return getAs(m, "watcher", path) }

func getAs(m *Monitor, token, path string) (status int, body string) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("X-Api-Key", token)
	m.Handler().ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func TestRoutesSelectAndOrder(t *testing.T) {
	listed := regexp.MustCompile(`"(?:cid|name)": "?(\d)`)
	for path, want := range map[string]string{
		"/connz": "123", "/connz?sort=subs": "213", "/connz?sort=pending": "312", "/connz?sort=msgs_to": "312",
		"/connz?sort=last": "213", "/connz?sort=idle": "312", "/connz?sort=uptime": "321",
		"/connz?offset=1&limit=1": "2", "/connz?offset=9": "", "/connz?offset=-1&limit=9223372036854775807": "123",
		"/connz?cid=2": "2", "/connz?state=closed": "4", "/connz?state=ANY": "1234", "/connz?user=a": "", "/connz?acc=$G": "1", "/connz?user=u": "2",
		"/jsz": "", "/jsz?consumers=1": "12", "/jsz?streams=1&stream-leader-only=1": "1", "/jsz?streams=1&offset=1": "2", "/jsz?streams=1&limit=1": "1", "/jsz?streams=1&offset=9": "", "/jsz?streams=1&acc=B": "",
	} {
		status, body := get(newMonitor(), path)
		got := ""
		for _, match := range listed.FindAllStringSubmatch(body, -1) {
			got += match[1]
		}
		if status != http.StatusOK || got != want {
			t.Errorf("%s: got status %d and %q, want %q", path, status, got, want)
		}
	}
}

func TestRoutesSayWhatIsWrong(t *testing.T) {
	for path, want := range map[string]string{
		"/connz?limit=x":                 `400 limit: "x" is not a whole number`,
		"/connz?state=ajar":              `400 state: "ajar" is not open, closed or any`,
		"/jsz?streams=maybe":             `400 streams: "maybe" is not true or false`,
		"/healthz?details=2":             `400 details:`,
		"/jsz?leader-only=1":             `400 this node is not the meta leader`,
		"/routez":                        `404 Flotilla serves /healthz`,
		"/healthz?account=$G&stream=any": `503 {"status":"unavailable","error":"no leader"}`,
	} {
		if status, body := get(newMonitor(), path); !strings.HasPrefix(fmt.Sprint(status, " ", body), want) {
			t.Errorf("%s: got %d %s, want %s", path, status, body, want)
		}
	}
}

func TestOnlyHealthIsOpen(t *testing.T) {
	for _, path := range []string{"/varz", "/jsz", "/connz", "/connz?limit=x", "/healthz?account=acme", "/healthz?account=none&stream=S"} {
		for token, want := range map[string]int{"": 401, "wrong": 401, "member": 403} {
			if status, body := getAs(newMonitor(), token, path); status != want {
				t.Errorf("%s as %q: got %d %s", path, token, status, body)
			}
		}
	}
	if status, body := getAs(newMonitor(), "", "/healthz"); status != http.StatusOK {
		t.Errorf("got %d %s", status, body)
	}
}

func TestANodeThatIsNotReadyIsStillAlive(t *testing.T) {
	m := newMonitor()
	m.config.Node.Ready = func() error { return errors.New("no quorum") }
	for path, want := range map[string]int{
		"/healthz": 503, "/healthz?js-meta-only=true": 503, "/healthz?js-enabled-only=true": 200, "/healthz?js-server-only=true": 200, "/varz": 200,
	} {
		if status, body := get(m, path); status != want {
			t.Errorf("%s: got %d %s, want %d", path, status, body, want)
		}
	}
}

func TestListedSubscriptionsAreBounded(t *testing.T) {
	m := newMonitor()
	many := slices.Repeat([]Subscription{{Subject: strings.Repeat("a", maxListedBytes/4-listedOverhead)}}, 3)
	m.config.Clients = func(func(*proto.Identity) bool) (open, closed []Client) {
		return slices.Repeat([]Client{{List: func() []Subscription { return many }}}, 3), nil
	}
	var got []int
	for _, c := range m.connz(t.Context(), &query{Subscriptions: true}).Data.(*clientPage).Clients {
		got = append(got, len(c.Subjects))
	}
	if want := []int{3, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Hour: "0s", 0: "0s", 61500 * time.Millisecond: "1m1s", 24 * time.Hour: "1d0h0m0s", 366*24*time.Hour + time.Second: "1y1d0h0m1s",
	} {
		if got := span(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}

func TestThePulseKeepsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMonitor()
		go m.pulse(t.Context())
		time.Sleep(pulsePeriod)
		synctest.Wait()
		if got, want := m.Clock(), time.Now().UnixNano(); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	})
}
