package sqs

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

const (
	maxListed = 1000
	// maxURLPrefix is needed because a list repeats the caller's own headers for each queue.
	maxURLPrefix = 1 << 10
)

func (c *call) createQueue(r *wire.CreateQueue) (*wire.Queue, error) {
	wanted, err := settings.New(r.QueueName, r.Attributes, c.owner())
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(addTags(wanted, r.Tags), c.checkDeadLetterQueue(wanted)); err != nil {
		return nil, err
	}
	queue, err := c.session.CreateLeased(c.ctx, *wanted.QueueSpec, c.config.Cooldown)
	if err != nil {
		return nil, recast(err, proto.CodeTooSoon, wire.QueueDeletedRecently)
	}
	return &wire.Queue{QueueURL: c.queueURLs() + r.QueueName}, c.settingsOf(queue).Matches(wanted, r.Attributes)
}

func (c *call) deleteQueue(r *wire.Queue) (*wire.Empty, error) {
	queue, err := c.currentQueue(*r) // DeleteQueue would take another door's too
	if err != nil {
		return nil, err
	}
	return &wire.Empty{}, c.session.DeleteQueue(c.ctx, queueName(queue), "")
}

func (c *call) purgeQueue(r *wire.Queue) (*wire.Empty, error) {
	queue, err := c.queue(*r)
	if err != nil {
		return nil, err
	}
	err = c.session.PurgeLeased(c.ctx, queue, c.config.Cooldown)
	return &wire.Empty{}, recast(err, proto.CodeTooSoon, wire.PurgeQueueInProgress)
}

func (c *call) getQueueURL(r *wire.GetQueueURL) (*wire.Queue, error) {
	switch {
	case r.QueueName == "":
		return nil, wire.Missing("QueueName")
	case !settings.IsQueueName(r.QueueName) || r.Owner != "" && !c.owns(r.Owner):
		return nil, errNoQueue
	}
	_, err := c.session.CurrentLeasedQueue(c.ctx, r.QueueName)
	return &wire.Queue{QueueURL: c.queueURLs() + r.QueueName}, err
}

func (c *call) listQueues(r *wire.ListQueues) (*wire.ListQueuesResult, error) {
	urls, next, err := c.list(r.Page, func(queue *proto.Assignment) bool { return strings.HasPrefix(queueName(queue), r.QueueNamePrefix) })
	return &wire.ListQueuesResult{QueueURLs: urls, NextToken: next}, err
}

// list returns a page of the URLs of the queues that match. A token is the last name of
// the page before, so it works on any node, whichever queues come and go.
func (c *call) list(page wire.Page, match func(*proto.Assignment) bool) (urls []string, next string, err error) {
	limit, err := bounded("MaxResults", page.MaxResults, 1, maxListed, maxListed)
	if err != nil {
		return nil, "", err
	}
	after, err := base64.RawURLEncoding.DecodeString(page.NextToken)
	if page.NextToken != "" && (err != nil || !settings.IsQueueName(string(after))) {
		return nil, "", wire.Invalid("NextToken", page.NextToken, "It is not one that this endpoint gave out")
	}
	urls, prefix, last := []string{}, c.queueURLs(), string(after)
	if len(prefix) > maxURLPrefix {
		return nil, "", wire.InvalidAddress.Errorf("The address %.300s is longer than %d bytes.", prefix, maxURLPrefix)
	}
	queues, err := c.session.LeasedQueues(c.ctx)
	for _, queue := range queues {
		name := queueName(queue)
		if name <= last || !match(queue) {
			continue
		}
		if len(urls) == limit {
			if page.MaxResults != nil {
				next = base64.RawURLEncoding.EncodeToString([]byte(last))
			}
			break
		}
		urls, last = append(urls, prefix+name), name
	}
	return urls, next, err
}
