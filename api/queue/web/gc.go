package web

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Garbage collection takes whole queues, so these routes count no groups.

func (c *call) inactive() (any, error) {
	type entry struct {
		Name    string `json:"name"`
		Durable bool   `json:"durable"`
		Idle    int64  `json:"idleTimeSeconds"`
	}
	queues, err := c.session.QueueInfos(c.r.Context())
	threshold, list := c.config.Node.QueuePolicy().GCIdle, []entry{}
	for _, q := range classic(queues) {
		if s := q.State; s != nil && s.Messages == 0 && s.Idle >= threshold && !slices.ContainsFunc(s.Groups, hasMembers) {
			list = append(list, entry{q.Spec.Name, q.Spec.Durable, seconds(s.Idle)})
		}
	}
	return map[string]any{"thresholdSeconds": seconds(threshold), "count": len(list), "queues": list}, err
}

func hasMembers(g proto.GroupState) bool { return g.Members > 0 }

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

func (c *call) gcStatus() (any, error) {
	queues, err := c.session.QueueInfos(c.r.Context())
	policy, tally := c.config.Node.QueuePolicy(), c.session.GCTally()
	var limit any = policy.MaxQueues
	if policy.MaxQueues == 0 {
		limit = "unlimited"
	}
	return map[string]any{
		"enabled": policy.GC, "intervalSeconds": seconds(policy.GCInterval), "inactiveThresholdSeconds": seconds(policy.GCIdle),
		"onlyNonDurable": !policy.GCDurable, "maxQueues": limit, "totalQueues": len(classic(queues)),
		"gcRuns": tally.Runs, "totalQueuesRemoved": tally.Removed,
	}, err
}

func (c *call) collect() (any, error) {
	removed, err := c.session.CollectQueues(c.r.Context())
	if err != nil {
		return nil, err
	}
	queues, err := c.session.QueueInfos(c.r.Context())
	return map[string]any{"success": true, "removedQueues": removed, "remainingQueues": len(classic(queues))}, err
}
