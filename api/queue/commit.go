package queue

import (
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// maxPositions bounds the partitions in which a connection commits without a group.
const maxPositions = 16 * proto.MaxPartitions

func (c *conn) streamAck(r *request, p *queuewire.StreamAck) error {
	ctx, cancel := context.WithTimeout(c.work, requestTimeout)
	defer cancel()
	spec, err := c.session.FindQueue(ctx, p.Queue)
	if err != nil {
		return err
	}
	if spec.Partitions == 0 {
		return proto.Errorf(proto.CodeQueueNotFound, "stream %q does not exist: that is a classic queue, whose deliveries take ACK", p.Queue)
	}
	partition, offset, err := acknowledged(p, spec.Partitions)
	if err != nil {
		return err
	}
	done := func(err error) {
		if err != nil {
			c.refuse(r, err)
		} else {
			c.succeed(r, &queuewire.Committed{Offset: p.Offset})
		}
	}
	switch group := unlessBlank(p.Group); {
	case offset < 0: // a position never moves back
		done(nil)
	case group == "":
		done(c.consumer.commit(place{p.Queue, partition}, uint64(offset)+1))
	default:
		c.session.Commit(c.work, p.Queue, group, partition, uint64(offset), done)
	}
	return nil
}

// acknowledged returns the entry that a STREAMACK means, by MelonMQ's rules.
func acknowledged(p *queuewire.StreamAck, partitions int) (partition int, offset int64, err error) {
	if p.Partition.Valid && p.PartitionOffset.Valid {
		if partition = int(p.Partition.Value); partition < 0 || partition >= partitions {
			return 0, 0, badRequest("stream %q has no partition %d: it has %d", p.Queue, partition, partitions)
		}
		return partition, p.PartitionOffset.Value, nil
	}
	if partition, within := queuewire.SplitOffset(p.Offset); partition >= 0 && partition < partitions {
		return partition, int64(within), nil
	}
	return 0, p.Offset, nil
}

// commit moves the connection's own position, which its next subscription starts from.
func (c *consumer) commit(at place, next uint64) error {
	last, known := c.positions[at]
	if !known && len(c.positions) >= maxPositions {
		return proto.Errorf(proto.CodeLimit, "without a group, a connection may commit in %d partitions", maxPositions)
	}
	c.positions[at] = max(last, next)
	return nil
}
