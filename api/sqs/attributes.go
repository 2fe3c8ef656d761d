package sqs

import (
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

const (
	// everything asks for all of a queue's attributes, or a message's.
	everything = "All"

	maxTags, maxTagKey, maxTagValue = 100, 128, 256
)

// counts are the attributes for which the queue's leader must be asked.
var counts = map[string]func(*proto.GroupState) uint64{
	"ApproximateNumberOfMessages":           func(g *proto.GroupState) uint64 { return g.Pending },
	"ApproximateNumberOfMessagesNotVisible": func(g *proto.GroupState) uint64 { return g.InFlight },
	"ApproximateNumberOfMessagesDelayed":    func(g *proto.GroupState) uint64 { return g.Delayed },
}

// settingsOf is only for reading, since it shares the lease with the engine.
func (c *call) settingsOf(queue *proto.Assignment) *settings.Queue {
	return &settings.Queue{QueueSpec: new(queue.QueueSpec()), Owner: c.owner()}
}

func (c *call) getQueueAttributes(r *wire.GetQueueAttributes) (*wire.GetQueueAttributesResult, error) {
	queue, err := c.currentQueue(r.Queue)
	if err != nil {
		return nil, err
	}
	q := c.settingsOf(queue)
	values := q.All()
	values["QueueArn"] = q.Owner.ARN(q.Name)
	values["CreatedTimestamp"] = timestamp(queue.Created, time.Second)
	values["LastModifiedTimestamp"] = timestamp(max(q.Lease.Modified, queue.Created), time.Second)
	for _, name := range r.AttributeNames {
		if name != everything && values[name] == "" && counts[name] == nil && !q.Has(name) {
			return nil, settings.Unknown(name)
		}
	}
	if slices.ContainsFunc(r.AttributeNames, func(name string) bool { return name == everything || counts[name] != nil }) {
		err = c.addCounts(values, q.Name)
	}
	return &wire.GetQueueAttributesResult{Attributes: selected(values, r.AttributeNames)}, err
}

func (c *call) addCounts(values map[string]string, queue string) error {
	info, err := c.session.QueueInfo(c.ctx, queue)
	if err != nil {
		return err
	}
	var own proto.GroupState
	if groups := info.State.Groups; len(groups) > 0 {
		own = groups[0]
	}
	for name, count := range counts {
		values[name] = strconv.FormatUint(count(&own), 10)
	}
	return nil
}

// selected removes the values that are empty, or not asked for.
func selected(values map[string]string, names []string) map[string]string {
	all := slices.Contains(names, everything)
	maps.DeleteFunc(values, func(name, value string) bool { return value == "" || !all && !slices.Contains(names, name) })
	return values
}

func timestamp(unixNano int64, unit time.Duration) string {
	return strconv.FormatInt(unixNano/int64(unit), 10)
}

func (c *call) setQueueAttributes(r *wire.SetQueueAttributes) (*wire.Empty, error) {
	if len(r.Attributes) == 0 {
		return nil, wire.Missing("Attribute.Name")
	}
	return c.modify(r.Queue, func(q *settings.Queue) error {
		if err := q.Set(r.Attributes); err != nil || r.Attributes[settings.RedrivePolicy] == "" {
			return err
		}
		return c.checkDeadLetterQueue(q)
	})
}

func (c *call) addPermission(r *wire.AddPermission) (*wire.Empty, error) {
	return c.modify(r.Queue, func(q *settings.Queue) error { return q.AddPermission(r.Label, r.Accounts, r.Actions) })
}

func (c *call) removePermission(r *wire.RemovePermission) (*wire.Empty, error) {
	return c.modify(r.Queue, func(q *settings.Queue) error { return q.RemovePermission(r.Label) })
}

// modify is revise for attributes, whose last change has a timestamp.
func (c *call) modify(queue wire.Queue, change func(*settings.Queue) error) (*wire.Empty, error) {
	return c.revise(queue, func(q *settings.Queue) error {
		q.Lease.Modified = time.Now().UnixNano()
		return change(q)
	})
}

// revise stores nothing if change fails. change may run more than once.
func (c *call) revise(queue wire.Queue, change func(*settings.Queue) error) (*wire.Empty, error) {
	name, err := c.nameOf(queue)
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, c.session.ReviseLeased(c.ctx, name, func(spec *proto.QueueSpec) error {
		return change(&settings.Queue{QueueSpec: spec, Owner: c.owner()})
	})
}

func (c *call) tagQueue(r *wire.TagQueue) (*wire.Empty, error) {
	if len(r.Tags) == 0 {
		return nil, wire.Missing("Tags")
	}
	return c.revise(r.Queue, func(q *settings.Queue) error { return addTags(q, r.Tags) })
}

func addTags(q *settings.Queue, tags map[string]string) error {
	for key, value := range tags {
		if key == "" || utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(value) > maxTagValue || !wire.IsText(key) || !wire.IsText(value) {
			return wire.Invalid("Tags", key, "A key must be text of 1 to %d characters, and a value of at most %d", maxTagKey, maxTagValue)
		}
		if q.Lease.Tags == nil {
			q.Lease.Tags = map[string]string{}
		}
		q.Lease.Tags[key] = value
	}
	if len(q.Lease.Tags) > maxTags {
		return wire.InvalidParameterValue.Errorf("Too many tags added for queue %s: it can have %d.", q.Name, maxTags)
	}
	return nil
}

func (c *call) untagQueue(r *wire.UntagQueue) (*wire.Empty, error) {
	if len(r.TagKeys) == 0 {
		return nil, wire.Missing("TagKeys")
	}
	return c.revise(r.Queue, func(q *settings.Queue) error {
		for _, key := range r.TagKeys {
			delete(q.Lease.Tags, key)
		}
		return nil
	})
}

func (c *call) listQueueTags(r *wire.Queue) (*wire.ListQueueTagsResult, error) {
	queue, err := c.currentQueue(*r)
	if err != nil {
		return nil, err
	}
	return &wire.ListQueueTagsResult{Tags: queue.Config.Leased().Tags}, nil
}
