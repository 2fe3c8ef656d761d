package jetstream

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func (f *fake) Mirrors(string) []string        { return nil }
func (f *fake) HasSubscriber(_, _ string) bool { return false }

func (f *fake) PauseConsumer(context.Context, string, string, int64) (*proto.ConsumerInfo, error) {
	return &proto.ConsumerInfo{}, f.err
}

func (f *fake) Unpin(context.Context, string, proto.Unpin) error { return f.err }

// An echo alone would not show two fields that are swapped on the way in and out.
func TestStreamFieldsReachTheEngine(t *testing.T) {
	plain := proto.StreamConfig{Name: "S", Subjects: []string{"S"}, Retention: proto.RetainLimits, Replicas: 1, DuplicateWindow: 2 * time.Minute}
	for fields, change := range map[string]func(*proto.StreamConfig){
		`"compression":"s2"`:         func(c *proto.StreamConfig) { c.Compress = true },
		`"persist_mode":"async"`:     func(c *proto.StreamConfig) { c.AsyncPersist = true },
		`"sealed":true`:              func(c *proto.StreamConfig) { c.Sealed = true },
		`"first_seq":7`:              func(c *proto.StreamConfig) { c.FirstSeq = 7 },
		`"mirror_direct":true`:       func(c *proto.StreamConfig) { c.MirrorDirect = true },
		`"allow_rollup_hdrs":true`:   func(c *proto.StreamConfig) { c.AllowRollup = true },
		`"allow_msg_ttl":true`:       func(c *proto.StreamConfig) { c.AllowTTL = true },
		`"allow_atomic":true`:        func(c *proto.StreamConfig) { c.AllowAtomic = true },
		`"allow_msg_counter":true`:   func(c *proto.StreamConfig) { c.Counters = true },
		`"allow_msg_schedules":true`: func(c *proto.StreamConfig) { c.AllowSchedules, c.AllowRollup = true, true },
		`"subject_delete_marker_ttl":1000000000,"sealed":true`: func(c *proto.StreamConfig) {
			c.MarkerTTL, c.AllowTTL, c.Sealed = time.Second, true, true
		},
		`"consumer_limits":{"inactive_threshold":1,"max_ack_pending":2}`: func(c *proto.StreamConfig) {
			c.ConsumerIdleLimit, c.ConsumerMaxAckPending = 1, 2
		},
		`"republish":{"dest":"r.>","headers_only":true}`: func(c *proto.StreamConfig) {
			c.Republish = &proto.Republish{Transform: proto.Transform{Source: ">", Dest: "r.>"}, HeadersOnly: true}
		},
		`"subject_transform":{"src":"S","dest":"t"},"republish":{"dest":">"}`: func(c *proto.StreamConfig) {
			c.Transform, c.Republish = &proto.Transform{Source: "S", Dest: "t"}, &proto.Republish{Transform: proto.Transform{Source: "t", Dest: "t"}}
		},
		`"mirror":{"name":"O","opt_start_time":"1970-01-01T00:00:01Z","filter_subject":"f","external":null}`: func(c *proto.StreamConfig) {
			c.Mirror, c.Subjects, c.DuplicateWindow = &proto.Source{Stream: "O", StartTime: 1e9, Filter: "f"}, nil, 0
		},
		`"sources":[{"name":"O","opt_start_seq":3,"subject_transforms":[{"src":"a","dest":"b"}]}]`: func(c *proto.StreamConfig) {
			c.Sources = []proto.Source{{Stream: "O", StartSeq: 3, Transforms: []proto.Transform{{Source: "a", Dest: "b"}}}}
			c.Subjects, c.DuplicateWindow = nil, 0
		},
	} {
		want := plain
		change(&want)
		got, err := ParseStreamConfig([]byte(`{"name":"S",` + fields + `}`))
		again, againErr := ParseStreamConfig(marshal(describeStreamConfig(&got)))
		if err != nil || againErr != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(again, want) {
			t.Errorf("%s\n  got %s, %v\nagain %s, %v\n want %s", fields, marshal(got), err, marshal(again), againErr, marshal(want))
		}
	}
}

func TestConsumerFieldsReachTheEngine(t *testing.T) {
	plain := proto.ConsumerConfig{
		Name: "C", Durable: true, Start: proto.StartAll, Ack: proto.AckExplicit, AckWait: 30 * time.Second, MaxAckPending: 9, MaxWaiting: 512,
	}
	stream := &proto.StreamConfig{ConsumerMaxAckPending: 9}
	for fields, change := range map[string]func(*proto.ConsumerConfig){
		`"headers_only":true`:                        func(c *proto.ConsumerConfig) { c.HeadersOnly = true },
		`"replay_policy":"original"`:                 func(c *proto.ConsumerConfig) { c.Replay = true },
		`"sample_freq":"30%"`:                        func(c *proto.ConsumerConfig) { c.SampleRate = "30%" },
		`"pause_until":"1970-01-01T01:00:01+01:00"`:  func(c *proto.ConsumerConfig) { c.PauseUntil = 1e9 },
		`"metadata":{"flotilla.dead_letter":"dead"}`: func(c *proto.ConsumerConfig) { c.DeadLetter = "dead" },
		`"metadata":{"flotilla.order_by":"subject"}`: func(c *proto.ConsumerConfig) { c.OrderBy = proto.OrderBySubject },
		`"metadata":{"flotilla.order_by":"header:K","k":"v"}`: func(c *proto.ConsumerConfig) {
			c.OrderBy, c.OrderHeader, c.Metadata = proto.OrderByHeader, "K", map[string]string{"k": "v"}
		},
		`"deliver_subject":"d","deliver_group":"g","flow_control":true,"idle_heartbeat":1000000000,"rate_limit_bps":8`: func(c *proto.ConsumerConfig) {
			c.DeliverTo, c.DeliverGroup, c.FlowControl, c.Heartbeat, c.RateLimit, c.MaxWaiting = "d", "g", true, time.Second, 8, 0
		},
		`"deliver_subject":"d","ack_policy":"none"`: func(c *proto.ConsumerConfig) {
			c.DeliverTo, c.Ack, c.AckWait, c.MaxAckPending, c.MaxWaiting = "d", proto.AckNone, 0, 0, 0
		},
		`"priority_policy":"prioritized","priority_groups":["g"]`: func(c *proto.ConsumerConfig) {
			c.Priority, c.Groups = proto.PriorityRanked, []string{"g"}
		},
		`"priority_policy":"pinned_client","priority_groups":["g"],"priority_timeout":5`: func(c *proto.ConsumerConfig) {
			c.Priority, c.Groups, c.PinTTL = proto.PriorityPinned, []string{"g"}, 5
		},
	} {
		want := plain
		change(&want)
		got, err := ParseConsumerConfig([]byte(`{"durable_name":"C","ack_policy":"explicit",`+fields+`}`), stream)
		again, againErr := ParseConsumerConfig(marshal(describeConsumerConfig(&got)), stream)
		if err != nil || againErr != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(again, want) {
			t.Errorf("%s\n  got %s, %v\nagain %s, %v\n want %s", fields, marshal(got), err, marshal(again), againErr, marshal(want))
		}
	}
}

func TestSourcesAreDescribed(t *testing.T) {
	now := time.Unix(10, 0)
	info := &proto.StreamInfo{
		Config: proto.StreamConfig{Sources: []proto.Source{{Stream: "A", Filter: "f"}, {Stream: "B"}, {Stream: "C"}}},
		State:  proto.StreamState{Sources: []proto.SourceState{{Seq: 7, Lag: 3, Contact: 8e9}, {Contact: 8e9, Problem: proto.StreamNotFound("B")}}},
	}
	want := []sourceInfo{
		{Name: "A", Seq: 7, Lag: 3, Filter: "f"},
		{Name: "B", Silent: 2 * time.Second, Error: &apiError{500, 10045, "stream not found"}},
		{Name: "C", Silent: -1},
	}
	if got := describeOrigins(info, errSourceFailed, now); !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", marshal(got))
	}
}

func TestClusterGoesByItsName(t *testing.T) {
	f := newFake(t)
	f.session.clusterName = "east"
	got := decodeAs[streamResponse](t, f.ask(createStream, "", `{"placement":{"cluster":"east"}}`).body)
	if got.Cluster.Name != "east" || got.Config.Placement.Cluster != "" {
		t.Errorf("got cluster %q and placement %+v", got.Cluster.Name, got.Config.Placement)
	}
}

func TestDomainsAreRefused(t *testing.T) {
	if got := errorIn(t, newFake(t).ask("$JS.hub.API.INFO", "", "")); !strings.Contains(got.Description, `domain "hub" is not supported`) {
		t.Errorf("got %+v", got)
	}
}
