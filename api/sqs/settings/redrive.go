package settings

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/api/sqs/wire"
)

// Owner is what a queue's ARN has besides its name.
type Owner struct{ Region, Account string }

// ARN returns that of the owner's queue.
func (o Owner) ARN(queue string) string {
	return "arn:aws:sqs:" + o.Region + ":" + o.Account + ":" + queue
}

// ParseARN takes any partition and region, since a cluster has only one of each.
func ParseARN(arn string) (account, queue string, ok bool) {
	parts := strings.SplitN(arn, ":", 6)
	if len(parts) != 6 || parts[0] != "arn" || parts[2] != "sqs" || len(arn) > maxARNBytes || !wire.IsText(arn) || !IsQueueName(parts[5]) {
		return "", "", false
	}
	return parts[4], parts[5], true
}

const (
	maxARNBytes     = 256
	maxReceiveCount = 1000
	maxSourceQueues = 10

	// targetARN keeps the spelling of the dead-letter queue's ARN, since tools compare it with what they set.
	targetARN = "deadLetterTargetArn"
)

type redrivePolicy struct {
	Target       string      `json:"deadLetterTargetArn"`
	ReceiveCount json.Number `json:"maxReceiveCount"` // a string may hold it
}

// DeadLetterARN is for a queue that has a dead-letter queue.
func (q *Queue) DeadLetterARN() string {
	arn := q.Lease.Attributes[targetARN]
	if _, name, _ := ParseARN(arn); name == q.DeadLetter {
		return arn
	}
	return q.Owner.ARN(q.DeadLetter)
}

func getRedrivePolicy(q *Queue, _ string) string {
	if q.DeadLetter == "" {
		return ""
	}
	return toJSON(redrivePolicy{q.DeadLetterARN(), json.Number(fmt.Sprint(q.MaxDeliveries))})
}

func setRedrivePolicy(q *Queue, name, value string) error {
	if value == "" {
		q.DeadLetter, q.MaxDeliveries = "", 0
		q.keep(targetARN, "")
		return nil
	}
	var policy redrivePolicy
	malformed := json.Unmarshal([]byte(value), &policy) != nil
	_, target, isARN := ParseARN(policy.Target)
	count, _ := strconv.Atoi(string(policy.ReceiveCount)) // out of range if it fails
	switch {
	case malformed:
		return wire.Invalid(name, value, "It must be a JSON object with a deadLetterTargetArn and a maxReceiveCount")
	case !isARN:
		return wire.Invalid(name, value, "Its deadLetterTargetArn must be the ARN of a queue")
	case count < 1 || count > maxReceiveCount:
		return wire.Invalid(name, value, "Its maxReceiveCount must be from 1 to %d", maxReceiveCount)
	case target == q.Name:
		return wire.Invalid(name, value, "A queue cannot be its own dead-letter queue")
	}
	q.DeadLetter, q.MaxDeliveries = target, uint64(count)
	q.keep(targetARN, policy.Target)
	return nil
}

type redriveAllowPolicy struct {
	Permission string   `json:"redrivePermission"`
	Sources    []string `json:"sourceQueueArns"`
}

const allowAll, denyAll, byQueue = "allowAll", "denyAll", "byQueue"

func setAllowPolicy(q *Queue, name, value string) error {
	var policy redriveAllowPolicy
	notARN := func(arn string) bool { _, _, ok := ParseARN(arn); return !ok }
	switch {
	case value == "":
	case !readPolicy(value, &policy) || !slices.Contains([]string{allowAll, denyAll, byQueue}, policy.Permission):
		return wire.Invalid(name, value, "It must be a JSON object whose redrivePermission is %s, %s or %s", allowAll, denyAll, byQueue)
	case (policy.Permission == byQueue) != (len(policy.Sources) > 0):
		return wire.Invalid(name, value, "It must have sourceQueueArns if its redrivePermission is %s, and only then", byQueue)
	case len(policy.Sources) > maxSourceQueues || slices.ContainsFunc(policy.Sources, notARN):
		return wire.Invalid(name, value, "Its sourceQueueArns must be those of at most %d queues", maxSourceQueues)
	}
	q.keep(name, value)
	return nil
}

// TakesLettersOf reports whether the source may make this its dead-letter queue. owns
// says whether an account is that of both.
func (q *Queue) TakesLettersOf(source string, owns func(account string) bool) bool {
	var policy redriveAllowPolicy
	if !readPolicy(q.Lease.Attributes[allowPolicy], &policy) || policy.Permission == allowAll {
		return true
	}
	return slices.ContainsFunc(policy.Sources, func(arn string) bool {
		account, name, _ := ParseARN(arn)
		return name == source && owns(account)
	})
}
