package state

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotillamq/flotilla/proto"
)

func exchange(tenant, name string, kind proto.ExchangeKind) Entry {
	return Entry{DeclareExchange: &DeclareExchange{Tenant: tenant, Name: name, Kind: kind}}
}

func dropExchange(tenant, name string) Entry {
	return Entry{DeleteExchange: &DeleteExchange{Tenant: tenant, Name: name}}
}

func bind(tenant, exchange, queue, key string) Entry {
	return Entry{Bind: &Bind{Tenant: tenant, Exchange: exchange, Bindings: []proto.Binding{{Queue: queue, Key: key}}}}
}

func unbind(tenant, exchange, queue, key string) Entry {
	return Entry{Unbind: &Unbind{Tenant: tenant, Exchange: exchange, Binding: proto.Binding{Queue: queue, Key: key}}}
}

func TestExchangesIgnoreCaseAndKeepTheirBindings(t *testing.T) {
	s := New()
	for _, e := range []Entry{
		exchange("t", "Logs", proto.Direct), exchange("u", "logs", proto.Fanout),
		bind("t", "LOGS", "q", "ΟΔΟΣ"), bind("t", "logs", "Q", "οδος"), bind("t", "logs", "gone", "A"), unbind("t", "logS", "gone", "a"),
		with(exchange("t", "logs", proto.Topic), func(e *Entry) { e.DeclareExchange.Durable = true }),
	} {
		mustApply(t, s, e)
	}
	if got := fmt.Sprint(*s.Exchanges("t")[0], *s.Exchanges("u")[0]); got != "{Logs topic true [{Q οδος} {q ΟΔΟΣ}]} {logs fanout false []}" {
		t.Errorf("got %s", got)
	}
	before, held := image(s), s.Router("t", "logs")
	for _, same := range []Entry{
		bind("t", "logs", "q", "οδοσ"), unbind("t", "logs", "q", "other"), unbind("t", "other", "q", ""), exchange("u", "LOGS", proto.Fanout),
		with(exchange("t", "logs", proto.Topic), func(e *Entry) { e.DeclareExchange.Keep = true }),
	} {
		if mustApply(t, s, same); !bytes.Equal(image(s), before) {
			t.Fatalf("%+v counted as a change", same)
		}
	}
	for _, e := range []Entry{unbind("t", "logs", "Q", "οδος"), bind("t", "logs", "A", "#"), dropExchange("t", "LOGS"), dropExchange("u", "logs")} {
		mustApply(t, s, e)
	}
	if got := held.Routes("οδοσ"); !slices.Equal(got, []string{"Q", "q"}) {
		t.Errorf("later entries made an earlier router give %q", got)
	}
	if s.usage != (usage{}) || len(s.routers) > 0 {
		t.Errorf("%+v and %v are left", s.usage, s.routers)
	}
}

func TestBadExchangesAndBindingsAreRefused(t *testing.T) {
	s := New()
	mustApply(t, s, exchange("t", "e", proto.Topic))
	wantRefusal(t, s, exchange("t", "a..b", proto.Topic), proto.CodeBadRequest, "exchange name")
	wantRefusal(t, s, exchange("t", "e", "headers"), proto.CodeBadRequest, "direct, fanout or topic")
	wantRefusal(t, s, exchange("\xff", "e", proto.Topic), proto.CodeBadRequest, "UTF-8")
	wantRefusal(t, s, with(exchange("t", "E", proto.Direct), func(e *Entry) { e.DeclareExchange.Keep = true }), proto.CodeConflict, "as a topic")
	wantRefusal(t, s, dropExchange("u", "e"), proto.CodeExchangeNotFound, `"e"`)
	wantRefusal(t, s, bind("u", "e", "q", ""), proto.CodeExchangeNotFound, `"e"`)
	wantRefusal(t, s, bind("t", "e", "", ""), proto.CodeBadRequest, "queue name")
	wantRefusal(t, s, bind("t", "e", "q", "\xff"), proto.CodeBadRequest, "UTF-8")
	wantRefusal(t, s, bind("t", "e", "q", strings.Repeat("k", proto.MaxRoutingKeyBytes+1)), proto.CodeBadRequest, "limit is 1024")
}

func TestExchangesHaveLimits(t *testing.T) {
	for limit, test := range map[string]struct {
		room     usage
		overflow Entry
	}{
		"10000 exchanges": {usage{exchanges: proto.MaxExchanges - 1}, exchange("u", "e", proto.Topic)},
		"100000 bindings": {usage{bindings: proto.MaxBindings - 1}, bind("t", "e", "q", "other")},
		"56 MiB":          {usage{bytes: maxMapBytes - 1000}, bind("t", "e", "q", strings.Repeat("<", 200))},
	} {
		s := New()
		s.usage = test.room // stands for the rest of a large map
		for _, kind := range []proto.ExchangeKind{proto.Direct, proto.Topic} {
			mustApply(t, s, exchange("t", "e", kind))
			mustApply(t, s, bind("t", "e", "q", "k"))
			wantRefusal(t, s, test.overflow, proto.CodeLimit, limit)
		}
		if size := len(marshal(s.AllExchanges())); size > s.usage.bytes-test.room.bytes {
			t.Errorf("%d bytes count as %d", size, s.usage.bytes-test.room.bytes)
		}
	}

	s, full := New(), &Bind{Tenant: "t", Exchange: "e"}
	for i := range proto.MaxExchangeBindings {
		full.Bindings = append(full.Bindings, proto.Binding{Queue: "q", Key: fmt.Sprintf("%05d", i)})
	}
	mustApply(t, s, exchange("t", "e", proto.Direct))
	mustApply(t, s, Entry{Bind: full})
	if err := apply(s, bind("t", "e", "q", "more")).Err; proto.CodeOf(err) != proto.CodeLimit {
		t.Errorf("one more binding gave %v", err)
	}
}

// topicMatches is the definition, with no care for speed.
func topicMatches(pattern, words []string) bool {
	switch {
	case len(pattern) == 0:
		return len(words) == 0
	case pattern[0] == "#":
		return topicMatches(pattern[1:], words) || len(words) > 0 && topicMatches(pattern, words[1:])
	}
	return len(words) > 0 && (pattern[0] == "*" || strings.EqualFold(pattern[0], words[0])) && topicMatches(pattern[1:], words[1:])
}

func TestRoutesFollowTheDefinition(t *testing.T) {
	// "a-" and "a!" sort between "a" and "a.", where a router could lose its way.
	word := rapid.SampledFrom([]string{"#", "*", "a", "A", "", "a-", "a!", "b", "#a"})
	key := rapid.Map(rapid.SliceOfN(word, 1, 4), func(words []string) string { return strings.Join(words, ".") })
	rapid.Check(t, func(t *rapid.T) {
		var bindings []proto.Binding
		for i, key := range rapid.SliceOfN(key, 0, 20).Draw(t, "bindings") {
			bindings = append(bindings, proto.Binding{Queue: fmt.Sprint("q", i%15), Key: key})
		}
		r, _ := new(Router).with(bindings)
		for _, key := range rapid.SliceOfN(key, 5, 5).Draw(t, "keys") {
			for _, kind := range []proto.ExchangeKind{proto.Direct, proto.Fanout, proto.Topic} {
				var want []string
				for _, b := range bindings {
					if kind == proto.Fanout || kind == proto.Direct && strings.EqualFold(b.Key, key) ||
						kind == proto.Topic && topicMatches(strings.Split(b.Key, "."), strings.Split(key, ".")) {
						want = append(want, b.Queue)
					}
				}
				slices.Sort(want)
				r.exchange.Kind = kind
				if got := r.Routes(key); !slices.Equal(got, slices.Compact(want)) || (got == nil) != (want == nil) {
					t.Fatalf("%s %q went to %q, want %q", kind, key, got, want)
				}
			}
		}
	})
}

// Backtracking would take longer than any test may.
func TestManyWildcardsStayCheap(t *testing.T) {
	const words = 100
	topic := Router{exchange: proto.Exchange{Kind: proto.Topic}}
	r, _ := topic.with([]proto.Binding{
		{Queue: "hashes", Key: strings.Repeat("#.", words) + "end"},
		{Queue: "mixed", Key: strings.Repeat("#.*.", words/2) + "end"},
		{Queue: "stars", Key: strings.Repeat("*.", words) + "end"},
	})
	for _, word := range []string{"a.", "*.", "#."} {
		key := strings.Repeat(word, words)
		if missed, hit := r.Routes(key+"other"), r.Routes(key+"end"); missed != nil || len(hit) != 3 {
			t.Errorf("%q gave %q and %q", word, missed, hit)
		}
	}
}
