package admin

import (
	"cmp"
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// queueSpec refuses a setting that would have no effect.
func queueSpec(in schema.QueueConfig) (proto.QueueSpec, error) {
	spec := proto.QueueSpec{
		Name: in.Name, Replicas: in.Replicas, ExactlyOnce: in.ExactlyOnce, DedupWindow: time.Duration(in.DedupWindow),
		QueueConfig: proto.QueueConfig{Partitions: in.Partitions, Durable: in.Durable, DefaultTTL: time.Duration(in.DefaultTTL), Capacity: in.Capacity},
		DeadLetter:  in.DeadLetterQueue, MaxDeliveries: in.MaxDeliveries, AckTimeout: time.Duration(in.AckTimeout),
		MaxLength: in.MaxLength, MaxAge: time.Duration(in.MaxAge),
	}
	mode := cmp.Or(in.Mode, modeOf(&spec.QueueConfig))
	switch {
	case mode != schema.ModeClassic && mode != schema.ModeStream:
		return spec, badRequest(`field "mode" must be %s or %s, not %.100q`, schema.ModeClassic, schema.ModeStream, mode)
	case mode == schema.ModeClassic && (in.Partitions != 0 || in.MaxLength != 0 || in.MaxAge != 0):
		return spec, badRequest("partitions, max_length and max_age are only for a stream queue")
	case mode == schema.ModeStream && (in.DeadLetterQueue != "" || in.MaxDeliveries != 0 || in.AckTimeout != 0 || in.Capacity != 0):
		return spec, badRequest("dead_letter_queue, max_deliveries, ack_timeout and capacity are only for a classic queue")
	case in.DedupWindow != 0 && !in.ExactlyOnce:
		return spec, badRequest(`field "dedup_window" goes only with exactly_once`)
	case mode == schema.ModeStream:
		spec.Partitions = cmp.Or(spec.Partitions, 1)
	}
	return spec, cmp.Or(
		spec.Validate(), checkReplicas(in.Replicas), checkWindow("max_age", spec.MaxAge), checkWindow("dedup_window", spec.DedupWindow),
		checkLimit("max_length", in.MaxLength, math.MaxInt64), checkLimit("max_deliveries", in.MaxDeliveries, math.MaxInt32),
	)
}

func checkReplicas(replicas int) error {
	if replicas < 0 || replicas > proto.MaxReplicas {
		return badRequest(`field "replicas" must be from 1 to %d`, proto.MaxReplicas)
	}
	return nil
}

func modeOf(q *proto.QueueConfig) string {
	if q.Partitions == 0 {
		return schema.ModeClassic
	}
	return schema.ModeStream
}

func describeQueueConfig(s *proto.QueueSpec) schema.QueueConfig {
	return schema.QueueConfig{
		Name: s.Name, Mode: modeOf(&s.QueueConfig), Replicas: s.Replicas, Durable: s.Durable, DefaultTTL: schema.Duration(s.DefaultTTL),
		ExactlyOnce: s.ExactlyOnce, DedupWindow: schema.Duration(s.DedupWindow),
		DeadLetterQueue: s.DeadLetter, MaxDeliveries: s.MaxDeliveries, AckTimeout: schema.Duration(s.AckTimeout), Capacity: s.Capacity,
		Partitions: s.Partitions, MaxLength: s.MaxLength, MaxAge: schema.Duration(s.MaxAge),
	}
}
