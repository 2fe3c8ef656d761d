package admin

import (
	"context"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// Queues manages and serves a tenant's queues.
type Queues interface {
	DeclareQueue(ctx context.Context, spec proto.QueueSpec) (proto.QueueSpec, error)
	FindQueue(ctx context.Context, name string) (proto.QueueSpec, error)
	QueueInfo(ctx context.Context, name string) (*proto.QueueInfo, error)
	Queues(ctx context.Context) ([]*proto.Assignment, error)
	DescribeQueues(ctx context.Context, queues []*proto.Assignment) []proto.QueueInfo
	// DeleteQueue deletes only the group, unless that is empty.
	DeleteQueue(ctx context.Context, name, group string) error
	PurgeQueue(ctx context.Context, name, group string) (purged uint64, err error)
	Send(ctx context.Context, m *proto.QueueMessage, done func(proto.QueueReceipt))
	Receive(ctx context.Context, queue, group string, wait time.Duration) (*proto.QueueDelivery, error)
}

// findQueue returns the name of the path's queue, and makes the call one about its stream.
func (c *call) findQueue() (string, error) {
	name := c.r.PathValue("queue")
	if err := proto.CheckQueueName("queue", name); err != nil {
		return "", err
	}
	c.stream = proto.QueueStream(name)
	_, err := c.tenant.FindQueue(c.ctx(), name)
	return name, err
}

// locateQueue is findQueue, and then locate.
func (c *call) locateQueue() (string, error) {
	name, err := c.findQueue()
	if err == nil {
		_, err = c.locate()
	}
	return name, asQueueError(name, err)
}

// asQueueError covers a queue that is deleted between two steps of a call.
func asQueueError(queue string, err error) error {
	if proto.CodeOf(err) == proto.CodeStreamNotFound {
		return proto.QueueNotFound(queue)
	}
	return err
}

// checkGroup refuses what the queue protocol reads as no group, lest it stand for the whole queue.
func checkGroup(group string) error {
	if group != "" && strings.TrimSpace(group) == "" {
		return badRequest("a group's name cannot be all white space")
	}
	return nil
}

func listQueues(c *call, _ none) (*schema.Queues, error) {
	queues, total, err := listPage(c, c.tenant.Queues, func(a *proto.Assignment) string { return proto.QueueName(a.Config.Name) })
	if err != nil {
		return nil, err
	}
	return &schema.Queues{Queues: orEmpty(convert(c.tenant.DescribeQueues(c.ctx(), queues), describeQueue)), Total: total}, nil
}

func declareQueue(c *call, in schema.QueueConfig) (*schema.Queue, error) {
	spec, err := queueSpec(in)
	if err != nil {
		return nil, err
	}
	if spec, err = c.tenant.DeclareQueue(c.ctx(), spec); err != nil {
		return nil, err
	}
	info, err := c.tenant.QueueInfo(c.ctx(), spec.Name)
	if err != nil {
		info = &proto.QueueInfo{Spec: spec} // it is declared all the same
	}
	c.nameLeader(info.Leader)
	return new(describeQueue(*info)), nil
}

func getQueue(c *call, _ none) (*schema.Queue, error) {
	name, err := c.locateQueue()
	if err != nil {
		return nil, err
	}
	info, err := c.tenant.QueueInfo(c.ctx(), name)
	if err != nil {
		return nil, err
	}
	return new(describeQueue(*info)), nil
}

// deleteQueue deletes only a group if the path has one.
func deleteQueue(c *call, _ none) (*none, error) {
	group := c.r.PathValue("group")
	if err := checkGroup(group); err != nil {
		return nil, err
	}
	name, err := c.findQueue()
	if err == nil {
		err = asQueueError(name, c.locateIfLed())
	}
	if err != nil {
		return nil, err
	}
	return &none{}, c.tenant.DeleteQueue(c.ctx(), name, group)
}

func purgeQueue(c *call, in schema.QueuePurge) (*schema.Purged, error) {
	if err := checkGroup(in.Group); err != nil {
		return nil, err
	}
	name, err := c.locateQueue()
	if err != nil {
		return nil, err
	}
	purged, err := c.tenant.PurgeQueue(c.ctx(), name, in.Group)
	return &schema.Purged{Purged: purged}, err
}

func describeQueue(info proto.QueueInfo) schema.Queue {
	out := schema.Queue{
		Name: info.Spec.Name, Stream: proto.QueueStream(info.Spec.Name), Groups: []schema.QueueGroup{}, Config: describeQueueConfig(&info.Spec),
		SQS: sqsKind(info.Spec.Lease),
	}
	state := info.State
	if state == nil {
		return out
	}
	out.Leader, out.Messages, out.Bytes = info.Leader, state.Messages, state.Bytes
	out.Idle, out.AtCapacity, out.Outbox = schema.Duration(state.Idle.Round(time.Millisecond)), state.Crowded, schema.Outbox(state.Outbox)
	for i, p := range state.Partitions {
		out.Partitions = append(out.Partitions, schema.QueuePartition{Partition: i, First: p.First, Next: p.Next})
	}
	for _, g := range state.Groups {
		out.Groups = append(out.Groups, describeGroup(g, state.Partitions))
	}
	return out
}

func sqsKind(lease *proto.LeaseConfig) string {
	switch {
	case lease == nil:
		return ""
	case lease.FIFO:
		return schema.SQSFIFO
	}
	return schema.SQSStandard
}

func describeGroup(g proto.GroupState, partitions []proto.PartitionState) schema.QueueGroup {
	out := schema.QueueGroup{Name: g.Name, Members: g.Members, Pending: g.Pending, Delayed: g.Delayed, InFlight: g.InFlight, Exhausted: g.Exhausted}
	for i, p := range partitions {
		offset, committed := g.Committed[i]
		if committed {
			out.Positions = append(out.Positions, schema.QueuePosition{Partition: i, Offset: offset})
		}
		out.Pending += p.Next - min(max(offset, p.First), p.Next)
	}
	return out
}
