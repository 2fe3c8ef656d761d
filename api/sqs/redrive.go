package sqs

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

const (
	sourceParameter, destinationParameter = "SourceArn", "DestinationArn"
	maxListedTasks                        = 10
)

// checkDeadLetterQueue checks the queue that a redrive policy names, if there is one.
func (c *call) checkDeadLetterQueue(q *settings.Queue) error {
	if q.DeadLetter == "" {
		return nil
	}
	arn := q.DeadLetterARN()
	target, err := c.queueAt(settings.RedrivePolicy, arn)
	switch {
	case err != nil && translate(err).Fault == wire.ResourceNotFound:
		return wire.Invalid(settings.RedrivePolicy, arn, "Dead letter target does not exist")
	case err != nil:
		return err
	case target.Config.Leased().FIFO != q.Lease.FIFO:
		return wire.Invalid(settings.RedrivePolicy, arn, "Dead-letter queue must be same type of queue as the source")
	case !c.settingsOf(target).TakesLettersOf(q.Name, c.owns):
		return wire.Invalid(settings.RedrivePolicy, arn, "The dead-letter queue's RedriveAllowPolicy does not allow this queue")
	}
	return nil
}

// feeds returns a test for the queues whose dead letters go to target.
func feeds(target *proto.Assignment) func(*proto.Assignment) bool {
	name := queueName(target)
	return func(queue *proto.Assignment) bool { return queue.QueueSpec().DeadLetter == name }
}

func (c *call) listDeadLetterSources(r *wire.ListDeadLetterSourceQueues) (*wire.ListDeadLetterSourceQueuesResult, error) {
	queue, err := c.currentQueue(r.Queue)
	if err != nil {
		return nil, err
	}
	urls, next, err := c.list(r.Page, feeds(queue))
	return &wire.ListDeadLetterSourceQueuesResult{QueueURLs: urls, NextToken: next}, err
}

func (c *call) startMoveTask(r *wire.StartMessageMoveTask) (*wire.Task, error) {
	rate, err := bounded("MaxNumberOfMessagesPerSecond", r.MaxNumberOfMessagesPerSecond, 1, proto.MaxMoveRate, 0)
	if err != nil {
		return nil, err
	}
	source, err := c.moveSource(r.SourceArn)
	if err != nil {
		return nil, err
	}
	to, err := c.moveDestination(source, r.DestinationArn)
	if err != nil {
		return nil, err
	}
	task, err := c.session.StartMove(c.ctx, source, to, rate)
	if err != nil {
		return nil, recast(err, proto.CodeConflict, wire.InvalidParameterValue)
	}
	return new(c.handleOf(source, task)), nil
}

func (c *call) moveSource(arn string) (*proto.Assignment, error) {
	source, err := c.queueAt(sourceParameter, arn)
	if err != nil {
		return nil, err
	}
	queues, err := c.session.LeasedQueues(c.ctx)
	if err == nil && !slices.ContainsFunc(queues, feeds(source)) {
		return nil, wire.InvalidParameterValue.Errorf("Source queue must be configured as a Dead Letter Queue.")
	}
	return source, err
}

// moveDestination is empty without an ARN.
func (c *call) moveDestination(source *proto.Assignment, arn string) (name string, err error) {
	if arn == "" {
		return "", nil
	}
	destination, err := c.queueAt(destinationParameter, arn)
	switch {
	case err != nil:
		return "", err
	case queueName(destination) == queueName(source) || destination.Config.Leased().FIFO != source.Config.Leased().FIFO:
		return "", wire.Invalid(destinationParameter, arn, "It must be another queue, of the same type as the source")
	}
	return queueName(destination), nil
}

// taskHandle is what a TaskHandle holds, in base64. It needs no seal, since only the
// queue's owner can use it.
type taskHandle struct {
	ID     string `json:"taskId"`
	Source string `json:"sourceArn"`
}

func (c *call) handleOf(source *proto.Assignment, task *proto.MoveTask) wire.Task {
	text, _ := json.Marshal(taskHandle{task.ID, c.owner().ARN(queueName(source))}) // two strings cannot fail
	return wire.Task{TaskHandle: base64.StdEncoding.EncodeToString(text)}
}

func (c *call) cancelMoveTask(r *wire.Task) (*wire.Progress, error) {
	var handle taskHandle
	switch text, err := base64.StdEncoding.DecodeString(r.TaskHandle); {
	case r.TaskHandle == "":
		return nil, wire.Missing("TaskHandle")
	case err != nil || json.Unmarshal(text, &handle) != nil || handle.ID == "" || handle.Source == "":
		return nil, wire.Invalid("TaskHandle", r.TaskHandle, "It is not one that this endpoint gave out")
	}
	source, err := c.queueAt(sourceParameter, handle.Source)
	if err != nil {
		return nil, err
	}
	task, err := c.session.CancelMove(c.ctx, source, handle.ID)
	if err != nil {
		return nil, err
	}
	return &wire.Progress{ApproximateNumberOfMessagesMoved: task.Moved}, nil
}

func (c *call) listMoveTasks(r *wire.ListMessageMoveTasks) (*wire.ListMessageMoveTasksResult, error) {
	limit, err := bounded("MaxResults", r.MaxResults, 1, maxListedTasks, 1)
	if err != nil {
		return nil, err
	}
	source, err := c.queueAt(sourceParameter, r.SourceArn)
	if err != nil {
		return nil, err
	}
	info, err := c.session.QueueInfo(c.ctx, queueName(source))
	if err != nil {
		return nil, err
	}
	tasks := make([]wire.MoveTask, min(limit, len(info.State.Moves)))
	for i := range tasks {
		tasks[i] = c.describeTask(source, &info.State.Moves[i])
	}
	return &wire.ListMessageMoveTasksResult{Results: tasks}, nil
}

func (c *call) describeTask(source *proto.Assignment, task *proto.MoveTask) wire.MoveTask {
	described := wire.MoveTask{
		Status: strings.ToUpper(string(task.Status)), FailureReason: task.Failure,
		StartedTimestamp: time.Unix(0, task.Started).UnixMilli(), ApproximateNumberOfMessagesToMove: task.Total,
	}
	described.SourceArn, described.ApproximateNumberOfMessagesMoved = c.owner().ARN(queueName(source)), task.Moved
	if task.Status == proto.MoveRunning {
		described.Task = c.handleOf(source, task)
	}
	if task.To != "" {
		described.DestinationArn = c.owner().ARN(task.To)
	}
	if task.Rate > 0 {
		described.MaxNumberOfMessagesPerSecond = &task.Rate
	}
	return described
}
