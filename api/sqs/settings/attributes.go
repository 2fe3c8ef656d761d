package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/sqs/message"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/proto"
)

// These bounds, in seconds, hold for a request's parameters as for a queue's attributes.
const (
	MaxDelay      = 900
	MaxWait       = 20
	MaxVisibility = int(proto.MaxLease / time.Second)
)

// RedrivePolicy is the attribute that names a dead-letter queue.
const RedrivePolicy = "RedrivePolicy"

const (
	maxMessageSize    = "MaximumMessageSize"
	waitTime          = "ReceiveMessageWaitTimeSeconds"
	visibilityTimeout = "VisibilityTimeout"
	accessPolicy      = "Policy"
	allowPolicy       = "RedriveAllowPolicy"
	managedEncryption = "SqsManagedSseEnabled"
	kmsKey            = "KmsMasterKeyId"
	kmsKeyReuse       = "KmsDataKeyReusePeriodSeconds"
	fifoQueue         = "FifoQueue"
	contentBasedDedup = "ContentBasedDeduplication"
	dedupScope        = "DeduplicationScope"
	throughputLimit   = "FifoThroughputLimit"

	perGroupScope, perGroupLimit = "messageGroup", "perMessageGroupId"

	maxKMSKeyBytes = 2048
)

// defaults are for the attributes that are kept as text. Stored queues rely on them.
var defaults = map[string]string{
	maxMessageSize: strconv.Itoa(message.MaxBytes), waitTime: "0", visibilityTimeout: "30",
	managedEncryption: "true", kmsKeyReuse: "300", contentBasedDedup: "false", throughputLimit: "perQueue",
}

type attribute struct {
	get      func(q *Queue, name string) string // empty if it has no value
	set      func(q *Queue, name, value string) error
	fifoOnly bool
}

var attributes = map[string]attribute{
	"DelaySeconds":           seconds(0, MaxDelay, func(q *Queue) *time.Duration { return &q.Lease.Delay }),
	"MessageRetentionPeriod": seconds(60, 14*24*3600, func(q *Queue) *time.Duration { return &q.MaxAge }),
	maxMessageSize:           {get: getKept, set: keepNumber(1024, message.MaxBytes)},
	waitTime:                 {get: getKept, set: keepNumber(0, MaxWait)},
	visibilityTimeout:        {get: getKept, set: keepNumber(0, MaxVisibility)},

	accessPolicy:  {get: getKept, set: setAccessPolicy},
	RedrivePolicy: {get: getRedrivePolicy, set: setRedrivePolicy},
	allowPolicy:   {get: getKept, set: setAllowPolicy},

	managedEncryption: {get: getKept, set: setManagedEncryption},
	kmsKey:            {get: getKept, set: setKMSKey},
	kmsKeyReuse:       {get: getKept, set: keepNumber(60, 24*3600)},

	fifoQueue:         {get: func(*Queue, string) string { return "true" }, set: keepFIFO, fifoOnly: true},
	contentBasedDedup: {get: getKept, set: keepChoice("true", "false"), fifoOnly: true},
	dedupScope:        {get: getDedupScope, set: setDedupScope, fifoOnly: true},
	throughputLimit:   {get: getKept, set: keepChoice("perQueue", perGroupLimit), fifoOnly: true},
}

func badValue(name, reason string, args ...any) error {
	return wire.InvalidAttributeValue.Errorf("Invalid value for the parameter %s. Reason: %s.", name, fmt.Sprintf(reason, args...))
}

func kept(c *proto.LeaseConfig, name string) string {
	return cmp.Or(c.Attributes[name], defaults[name])
}

func getKept(q *Queue, name string) string { return kept(q.Lease, name) }

// keep forgets an empty value.
func (q *Queue) keep(name, value string) {
	if q.Lease.Attributes == nil {
		q.Lease.Attributes = map[string]string{}
	}
	if q.Lease.Attributes[name] = value; value == "" {
		delete(q.Lease.Attributes, name)
	}
}

func parseNumber(name, value string, least, most int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		return 0, badValue(name, "It must be an integer from %d to %d", least, most)
	}
	return n, nil
}

// parseChoice returns the choice that value is, in whichever case.
func parseChoice(name, value string, choices ...string) (string, error) {
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
	if i < 0 {
		return "", badValue(name, "It must be %s", strings.Join(choices, " or "))
	}
	return choices[i], nil
}

// seconds is an attribute that the engine has a setting for.
func seconds(least, most int, setting func(*Queue) *time.Duration) attribute {
	return attribute{
		get: func(q *Queue, _ string) string { return strconv.Itoa(int(*setting(q) / time.Second)) },
		set: func(q *Queue, name, value string) error {
			n, err := parseNumber(name, value, least, most)
			*setting(q) = time.Duration(n) * time.Second
			return err
		},
	}
}

func keepNumber(least, most int) func(q *Queue, name, value string) error {
	return func(q *Queue, name, value string) error {
		n, err := parseNumber(name, value, least, most)
		q.keep(name, strconv.Itoa(n))
		return err
	}
}

func keepChoice(choices ...string) func(q *Queue, name, value string) error {
	return func(q *Queue, name, value string) error {
		choice, err := parseChoice(name, value, choices...)
		q.keep(name, choice)
		return err
	}
}

func keepFIFO(_ *Queue, name, value string) error {
	if !strings.EqualFold(value, "true") {
		return badValue(name, "Modifying queue type is not supported")
	}
	return nil
}

func getDedupScope(q *Queue, _ string) string {
	if q.Lease.DedupPerGroup {
		return perGroupScope
	}
	return "queue"
}

func setDedupScope(q *Queue, name, value string) error {
	scope, err := parseChoice(name, value, "queue", perGroupScope)
	q.Lease.DedupPerGroup = scope == perGroupScope
	return err
}

func setManagedEncryption(q *Queue, name, value string) error {
	enabled, err := parseChoice(name, value, "true", "false")
	if q.keep(name, enabled); enabled == "true" {
		q.keep(kmsKey, "")
	}
	return err
}

func setKMSKey(q *Queue, name, value string) error {
	if len(value) > maxKMSKeyBytes || !wire.IsText(value) {
		return badValue(name, "It must be text of at most %d bytes", maxKMSKeyBytes)
	}
	if q.keep(name, value); value != "" {
		q.keep(managedEncryption, "false")
	}
	return nil
}
