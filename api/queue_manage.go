package api

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
)

// QueueInfo describes a queue.
func (t *Tenant) QueueInfo(ctx context.Context, name string) (*proto.QueueInfo, error) {
	a, err := t.findQueue(ctx, name)
	if err != nil {
		return nil, err
	}
	info, err := t.describeQueue(ctx, a)
	if err != nil {
		return nil, asQueueError(err, name, "")
	}
	return &info, nil
}

// QueueInfos describes the tenant's queues, by name. One that does not answer has no State.
func (t *Tenant) QueueInfos(ctx context.Context) ([]proto.QueueInfo, error) {
	queues, err := t.Queues(ctx)
	if err != nil {
		return nil, err
	}
	return t.DescribeQueues(ctx, queues), nil
}

func (t *Tenant) describeQueue(ctx context.Context, a *proto.Assignment) (info proto.QueueInfo, err error) {
	info.Spec = a.QueueSpec()
	if info.State, err = t.remote(a).QueueState(ctx); err == nil {
		info.Leader = t.leaderName(a)
	}
	return info, err
}

// QueueLeader names the node that last answered for a queue, without asking any.
func (t *Tenant) QueueLeader(name string) string {
	if a := t.Stream(proto.QueueStream(name)); a != nil && a.Config.Queue != nil {
		return t.leaderName(a)
	}
	return ""
}

// leaderName asks the mesh first, which is cheap enough to do for each publish.
func (t *Tenant) leaderName(a *proto.Assignment) string {
	leader := t.remote(a).Leader()
	if peer, ok := t.service.mesh.Peer(leader); ok {
		return peer.Name
	}
	return t.service.nodeName(leader)
}

// DeleteQueue deletes a queue or, if one is named, only that group. A stream queue's
// group loses its positions, and lasts as long as it has members.
func (t *Tenant) DeleteQueue(ctx context.Context, name, group string) error {
	a, err := t.findQueue(ctx, name)
	switch {
	case err != nil:
	case group == "":
		err = t.deleteThis(ctx, a)
	case a.Config.ClassicQueue():
		var consumer string
		if consumer, err = proto.GroupConsumer(group); err == nil {
			err = t.DeleteConsumer(ctx, a.Config.Name, consumer)
		}
	default:
		_, err = t.remote(a).Execute(ctx, proto.Command{Clear: group})
	}
	return asQueueError(err, name, group)
}

// PurgeQueue removes the messages of one group of a classic queue, in flight or not,
// or all the entries of a stream queue. It spares those on their way to other queues.
func (t *Tenant) PurgeQueue(ctx context.Context, name, group string) (purged uint64, err error) {
	a, err := t.findQueue(ctx, name)
	if err != nil {
		return 0, err
	}
	var command proto.Command
	switch {
	case a.Config.ClassicQueue():
		command.Clear, err = proto.GroupConsumer(group)
	case group == "":
		command.Purge = &proto.Purge{Filter: proto.QueueSubject(name) + ".*"}
	default:
		err = proto.Errorf(proto.CodeBadRequest, "the groups of stream queue %q share its entries, so none can be purged alone", name)
	}
	if err != nil {
		return 0, err
	}
	result, err := t.remote(a).Execute(ctx, command)
	if err != nil {
		return 0, asQueueError(err, name, group)
	}
	return result.Purged, nil
}
