package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

const groupPrefix = "_grp:"

// target returns the classic queue that the path names, and perhaps one of its groups.
func (c *call) target() (queue, group string, err error) {
	rest, isGroup := strings.CutPrefix(c.name, groupPrefix)
	if queue = rest; isGroup {
		queue, group, _ = strings.Cut(rest, ":")
	}
	// To the engine, no group means the whole queue.
	if proto.CheckQueueName("queue", queue) != nil || isGroup && strings.TrimSpace(group) == "" {
		return "", "", proto.QueueNotFound(c.name)
	}
	spec, err := c.session.FindQueue(c.r.Context(), queue)
	if err == nil && spec.Partitions > 0 {
		err = proto.Errorf(proto.CodeQueueNotFound, "%q is a stream queue, and this API has only classic ones", queue)
	}
	return queue, group, err
}

// done answers a change to a queue.
type done struct {
	Success bool   `json:"success"`
	Queue   string `json:"queue"`
	Message string `json:"message,omitempty"`
}

func (c *call) declare() (any, error) {
	var request struct {
		Name            string  `json:"name"`
		Durable         bool    `json:"durable"`
		ExactlyOnce     bool    `json:"exactlyOnce"`
		DeadLetterQueue *string `json:"deadLetterQueue"`
		DefaultTTL      *int32  `json:"defaultTtlMs"`
	}
	if err := c.decode(&request, maxFieldBytes); err != nil {
		return nil, err
	}
	spec := proto.QueueSpec{
		Name: request.Name, ExactlyOnce: request.ExactlyOnce,
		QueueConfig: proto.QueueConfig{Durable: request.Durable, DefaultTTL: ttlOf(request.DefaultTTL)},
	}
	if request.DeadLetterQueue != nil {
		spec.DeadLetter = *request.DeadLetterQueue
		if err := proto.CheckQueueName("dead-letter queue", spec.DeadLetter); err != nil {
			return nil, err
		}
	}
	_, err := c.session.DeclareQueue(c.r.Context(), spec)
	return done{Success: true, Queue: spec.Name}, err
}

func (c *call) purge() (any, error) {
	queue, group, err := c.target()
	if err == nil {
		_, err = c.session.PurgeQueue(c.r.Context(), queue, group)
	}
	return done{Success: true, Queue: c.name}, err
}

func (c *call) delete() (any, error) {
	queue, group, err := c.target()
	if err == nil {
		err = c.session.DeleteQueue(c.r.Context(), queue, group)
	}
	return done{Success: true, Queue: c.name, Message: fmt.Sprintf("Queue '%s' deleted", c.name)}, err
}

// listed is a classic queue, or one of its groups.
type listed struct {
	Name        string `json:"name"`
	Durable     bool   `json:"durable"`
	ExactlyOnce bool   `json:"exactlyOnce"`
	Pending     uint64 `json:"pendingMessages"`
	InFlight    uint64 `json:"inFlightMessages"`
	Exhausted   uint64 `json:"exhaustedMessages,omitempty"`
	IdleMs      int64  `json:"idleTimeMs"`
	// Unavailable says that the queue did not answer, so its numbers are not known.
	Unavailable bool `json:"unavailable,omitempty"`
}

func (c *call) list() (any, error) {
	queues, err := c.session.QueueInfos(c.r.Context())
	return map[string]any{"queues": listOf(queues)}, err
}

func listOf(queues []proto.QueueInfo) []listed {
	list := []listed{}
	for _, q := range classic(queues) {
		entry := listed{Name: q.Spec.Name, Durable: q.Spec.Durable, ExactlyOnce: q.Spec.ExactlyOnce, Unavailable: q.State == nil}
		if entry.Unavailable {
			list = append(list, entry)
			continue
		}
		for _, g := range q.State.Groups {
			if g.Name != "" {
				entry.Name = groupPrefix + q.Spec.Name + ":" + g.Name
			}
			entry.Pending, entry.InFlight, entry.Exhausted, entry.IdleMs = g.Pending, g.InFlight, g.Exhausted, g.Idle.Milliseconds()
			list = append(list, entry)
		}
	}
	return list
}

func classic(queues []proto.QueueInfo) []proto.QueueInfo {
	return slices.DeleteFunc(slices.Clone(queues), func(q proto.QueueInfo) bool { return q.Spec.Partitions > 0 })
}
