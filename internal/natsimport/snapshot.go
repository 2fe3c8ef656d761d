package natsimport

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
)

type group struct {
	Leader   string            `json:"leader"`
	Replicas []json.RawMessage `json:"replicas"`
}

func (g *group) err() error {
	if g.Leader == "" && len(g.Replicas) > 0 {
		return errNoLeader
	}
	return nil
}

type streamInfo struct {
	envelope
	Config  json.RawMessage `json:"config"`
	Created time.Time       `json:"created"`
	Cluster group           `json:"cluster"`
	Sources []sourceInfo    `json:"sources"`
	State   struct {
		Messages   uint64    `json:"messages"`
		Bytes      uint64    `json:"bytes"`
		FirstSeq   uint64    `json:"first_seq"`
		LastSeq    uint64    `json:"last_seq"`
		LastTime   time.Time `json:"last_ts"`
		NumDeleted uint64    `json:"num_deleted"`
		Deleted    []uint64  `json:"deleted"`
	} `json:"state"`
}

func (s *streamInfo) err() error { return cmp.Or(s.envelope.err(), s.Cluster.err()) }

func (o *Origin) streamInfo(ctx context.Context, stream string, listDeleted bool) (*streamInfo, error) {
	return ask[streamInfo](ctx, o, "STREAM.INFO."+stream, map[string]bool{"deleted_details": listDeleted})
}

type position struct {
	Consumer uint64    `json:"consumer_seq"`
	Stream   uint64    `json:"stream_seq"`
	Time     time.Time `json:"last_active"`
}

type consumerInfo struct {
	Name       string          `json:"name"`
	Config     json.RawMessage `json:"config"`
	Created    time.Time       `json:"created"`
	Cluster    group           `json:"cluster"`
	Delivered  position        `json:"delivered"`
	AckFloor   position        `json:"ack_floor"`
	AckPending int             `json:"num_ack_pending"`
	Pending    uint64          `json:"num_pending"`
	Waiting    int             `json:"num_waiting"`
	PushBound  bool            `json:"push_bound"`
}

type consumersReply struct {
	envelope
	Total     int            `json:"total"`
	Consumers []consumerInfo `json:"consumers"`
	Missing   []string       `json:"missing"`
}

func (r *consumersReply) err() error {
	if len(r.Missing) > 0 || slices.ContainsFunc(r.Consumers, func(c consumerInfo) bool { return c.Cluster.err() != nil }) {
		return errNoLeader
	}
	return r.envelope.err()
}

// consumers returns a stream's consumers, by name.
func (o *Origin) consumers(ctx context.Context, stream string) (all []consumerInfo, err error) {
	for {
		reply, err := ask[consumersReply](ctx, o, "CONSUMER.LIST."+stream, page{len(all)})
		if err != nil {
			return nil, err
		}
		if all = append(all, reply.Consumers...); len(reply.Consumers) == 0 || len(all) >= reply.Total {
			slices.SortFunc(all, func(a, b consumerInfo) int { return cmp.Compare(a.Name, b.Name) })
			return slices.CompactFunc(all, func(a, b consumerInfo) bool { return a.Name == b.Name }), nil
		}
	}
}

// A snapshot is an original at one look, in Flotilla's terms.
type snapshot struct {
	*streamInfo
	name       string
	config     proto.StreamConfig
	consumers  []proto.ConsumerPosition
	ackPending int // of all those
	// floorless has, by name, the last delivery of each consumer whose ack floor says nothing.
	floorless map[string]uint64
	unread    []string // as in proto.Import
	// attended names a consumer at which a client waits for messages, if there is one.
	attended        string
	problems, notes []string
}

func (o *Origin) snapshot(ctx context.Context, stream string) (*snapshot, error) {
	info, err := o.streamInfo(ctx, stream, false)
	if err != nil {
		return nil, err
	}
	consumers, err := o.consumers(ctx, stream)
	if err != nil {
		return nil, err
	}
	s := &snapshot{streamInfo: info, name: stream, floorless: map[string]uint64{}}
	if s.config, err = jetstream.ParseStreamConfig(info.Config); err != nil {
		s.problems = append(s.problems, err.Error())
	}
	for i := range consumers {
		s.addConsumer(&consumers[i])
	}
	return s, nil
}

func (s *snapshot) addConsumer(info *consumerInfo) {
	var kind struct {
		Durable  string `json:"durable_name"`
		Sourcing bool   `json:"sourcing"`
	}
	_ = json.Unmarshal(info.Config, &kind) // the translation refuses what this cannot read
	if kind.Sourcing {                     // a mirror's or a source's own; the engine makes those itself
		return
	}
	if info.Waiting > 0 || info.PushBound {
		s.attended = info.Name
	}
	config, err := jetstream.ParseConsumerConfig(info.Config, &s.config)
	switch {
	case kind.Durable == "":
		s.notes = append(s.notes, fmt.Sprintf("consumer %s is not durable, and is left out", info.Name))
	case err != nil:
		s.problems = append(s.problems, fmt.Sprintf("consumer %s: %v", info.Name, err))
	default:
		s.consumers, s.ackPending = append(s.consumers, info.position(config)), s.ackPending+info.AckPending
		if info.AckPending > 0 {
			s.notes = append(s.notes, fmt.Sprintf("consumer %s has unacknowledged deliveries, and gets all from the first of those up to message %d again",
				info.Name, info.Delivered.Stream))
		}
		if info.AckPending > 0 && info.AckFloor.Stream == 0 {
			s.floorless[info.Name] = info.Delivered.Stream
		}
		if config.Start == proto.StartLastPerSubject {
			s.addLastPerSubject(info)
		}
	}
}

// identity tells the stream from any other that has had its name.
func (s *streamInfo) identity() string {
	return "NATS stream of " + s.Created.UTC().Format(time.RFC3339Nano)
}

func (s *streamInfo) tail() proto.Tail {
	return proto.Tail{Seq: s.State.LastSeq, Time: nanos(s.State.LastTime)}
}

func (s *snapshot) original() original {
	return original{name: s.name, maxSize: s.config.MaxMessageSize, meanSize: s.State.Bytes / max(s.State.Messages, 1)}
}

// expires reports whether messages may leave the stream though nobody uses it.
func (s *snapshot) expires() bool { return s.config.MaxAge > 0 || s.config.AllowTTL }

// sameConsumers reports whether no consumer has changed, or been used, since an earlier look.
func (s *snapshot) sameConsumers(earlier *snapshot) bool {
	return s.ackPending == earlier.ackPending && slices.EqualFunc(s.consumers, earlier.consumers, func(a, b proto.ConsumerPosition) bool {
		return a.Next == b.Next && a.Deliveries == b.Deliveries && a.Config.Equal(&b.Config)
	})
}
