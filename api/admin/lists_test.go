package admin

import (
	"context"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func (f fakeTenant) Durables(context.Context) ([]proto.Durable, error) {
	stream := &proto.Assignment{Config: f.assignment.Config, Consumers: map[string]*proto.ConsumerAssignment{}}
	return convert(f.consumers, func(info *proto.ConsumerInfo) proto.Durable {
		stream.Consumers[info.Config.Name] = &proto.ConsumerAssignment{Config: info.Config}
		return proto.Durable{Stream: stream, Name: info.Config.Name}
	}), nil
}

func (f fakeTenant) DescribeDurables(ctx context.Context, durables []proto.Durable) []*proto.ConsumerInfo {
	return convert(durables, func(d proto.Durable) *proto.ConsumerInfo {
		if f.note("Describe", d.Name) != nil {
			return nil
		}
		info, _ := f.ConsumerInfo(ctx, "", d.Name)
		return info
	})
}

func TestAListIsSearchedAndThenPaged(t *testing.T) {
	f := newFake()
	f.consumers = convert([]string{"Mail", "audit", "email", "mailer"}, func(name string) *proto.ConsumerInfo {
		return &proto.ConsumerInfo{Config: proto.ConsumerConfig{Name: name}}
	})
	for _, route := range []string{orders + "/consumers", "/v1/consumers"} {
		for query, c := range map[string]struct {
			names string
			total int
		}{
			"": {"Mail audit email mailer", 4}, "limit=2": {"Mail audit", 4}, "offset=3&limit=1000": {"mailer", 4}, "offset=2147483647": {"", 4},
			"search=mAIL": {"Mail email mailer", 3}, "search=mail&offset=1&limit=1": {"email", 3}, "search=.*": {"", 0},
		} {
			list := replyOf[schema.Consumers](t, f.ask("GET "+route+"?"+query, ""))
			names := strings.Join(convert(list.Consumers, func(c schema.Consumer) string { return c.Name }), " ")
			if names != c.names || list.Total != c.total {
				t.Errorf("%s?%s has %q of %d, want %v", route, query, names, list.Total, c)
			}
		}
	}
	f.calls = nil
	want(t, f.ask("GET /v1/consumers?search=orders/m&limit=1", ""), 200, `[{"name":"Mail","stream":"ORDERS"`, `"total":2`)
	f.wantCalls(t, "Describe Mail")
	f.failures["Describe"] = errNoLeader
	want(t, f.ask("GET /v1/consumers?search=audit", ""), 200, `"name":"audit"`, `"unavailable":true`)
}

func TestAQueuesNameFindsItsStream(t *testing.T) {
	f := newFake()
	f.assignment.Config.Name = proto.QueueStream("mail.out")
	for _, route := range []string{"/v1/streams", "/v1/consumers"} {
		want(t, f.ask("GET "+route+"?search=mail.out", ""), 200, `"total":1`)
	}
}

func TestEveryListTakesTheSameParameters(t *testing.T) {
	for _, route := range []string{"/v1/streams", "/v1/queues", "/v1/exchanges", "/v1/tenants", "/v1/consumers", orders + "/consumers"} {
		want(t, newFake().ask("GET "+route+"?offset=1", ""), 200, `":[],"total":1}`)
		want(t, newFake().ask("GET "+route+"?search=none", ""), 200, `":[],"total":0}`)
		for _, query := range []string{"limit=0", "limit=1001", "offset=-1"} {
			name, _, _ := strings.Cut(query, "=")
			want(t, newFake().ask("GET "+route+"?"+query, ""), 400, name+" must be")
		}
	}
}
