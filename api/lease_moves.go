package api

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/flotillamq/flotilla/proto"
)

// PurgeLeased removes a leased queue's messages, in flight and delayed ones too. Within the
// cooldown after another such purge it fails with CodeTooSoon.
func (t *Tenant) PurgeLeased(ctx context.Context, queue *proto.Assignment, cooldown time.Duration) error {
	_, err := t.remote(queue).Execute(ctx, proto.Command{Clear: proto.QueueConsumer, Cooldown: cooldown})
	return asLeaseError(err, queue)
}

// StartMove begins a task, and gives it an id. While another is under way it fails with
// CodeConflict. The queue's state lists its tasks.
func (t *Tenant) StartMove(ctx context.Context, queue *proto.Assignment, to string, rate int) (*proto.MoveTask, error) {
	return t.steerMove(ctx, queue, proto.Command{StartMove: &proto.MoveTask{ID: uuid.NewString(), To: to, Rate: rate}})
}

// CancelMove stops a task that is running. What it has moved stays where it is.
func (t *Tenant) CancelMove(ctx context.Context, queue *proto.Assignment, id string) (*proto.MoveTask, error) {
	if id == "" {
		return nil, proto.Errorf(proto.CodeMoveNotFound, "a move task's id cannot be empty")
	}
	return t.steerMove(ctx, queue, proto.Command{CancelMove: id})
}

func (t *Tenant) steerMove(ctx context.Context, queue *proto.Assignment, command proto.Command) (*proto.MoveTask, error) {
	result, err := t.remote(queue).Execute(ctx, command)
	if err != nil {
		return nil, asLeaseError(err, queue)
	}
	return result.Move, nil
}
