package proto

import (
	"net/url"
	"strconv"
	"strings"
)

// QueueConsumer is the consumer that a classic queue's subscribers share, unless they name a group.
const QueueConsumer = "_queue"

const (
	queuePrefix    = "$Q."
	groupPrefix    = "_grp:"
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	// dotInName stands for the dots of a queue's name, which a stream's cannot have.
	dotInName = "~"
)

// CheckQueueName checks the name of a queue, or whatever else it is said to be.
func CheckQueueName(what, name string) error {
	if name == "" || len(name) > MaxNameBytes || strings.Trim(name, nameCharacters) != "" || strings.Contains(name, "..") {
		return Errorf(CodeBadRequest, `%s name %.300q is not valid: it needs 1 to 255 letters, digits or any of . _ - and cannot contain ".."`, what, name)
	}
	return nil
}

// QueueStream returns the name of a queue's stream.
func QueueStream(queue string) string { return strings.ReplaceAll(queue, ".", dotInName) }

// QueueName undoes QueueStream.
func QueueName(stream string) string { return strings.ReplaceAll(stream, dotInName, ".") }

// QueueSubject returns the subject that leads into a queue. One more token picks a partition.
func QueueSubject(queue string) string { return queuePrefix + QueueStream(queue) }

// PartitionSubject returns the subject that leads into one partition of a stream queue.
func PartitionSubject(queue string, partition int) string {
	return QueueSubject(queue) + "." + strconv.Itoa(partition)
}

// PartitionToken returns what follows a queue's own subject, if anything does.
func PartitionToken(subject string) string {
	_, token, _ := strings.Cut(strings.TrimPrefix(subject, queuePrefix), ".")
	return token
}

// Place returns where an entry of a stream queue stands, or zeros for any other message.
func (m *Message) Place() (partition int, offset uint64) {
	if m.Ordinal == 0 {
		return 0, 0
	}
	number, _ := strconv.ParseUint(PartitionToken(m.Subject), 10, 16)
	return int(number), m.Ordinal - 1
}

// QueueAt returns the queue that a subject leads into, whether or not that exists.
func QueueAt(subject string) (queue string, ok bool) {
	rest, ok := strings.CutPrefix(subject, queuePrefix)
	stream, token, _ := strings.Cut(rest, ".")
	queue = QueueName(stream)
	return queue, ok && !strings.Contains(token, ".") && CheckQueueName("queue", queue) == nil
}

// GroupConsumer returns the consumer of a classic queue's group, which is empty for none.
func GroupConsumer(group string) (string, error) {
	if group == "" {
		return QueueConsumer, nil
	}
	name := groupPrefix + strings.ReplaceAll(url.QueryEscape(group), ".", "%2E")
	if len(name) > MaxNameBytes {
		return "", Errorf(CodeBadRequest, "group name %.40q is too long: it may have %d bytes, where one that is no letter or digit counts as three", group, MaxNameBytes-len(groupPrefix))
	}
	return name, nil
}

// ConsumerGroup undoes GroupConsumer. A queue may have other consumers too.
func ConsumerGroup(consumer string) (group string, ok bool) {
	if consumer == QueueConsumer {
		return "", true
	}
	group, _ = url.QueryUnescape(strings.TrimPrefix(consumer, groupPrefix))
	canonical, _ := GroupConsumer(group)
	return group, canonical == consumer
}
