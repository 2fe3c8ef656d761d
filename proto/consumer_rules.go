package proto

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto/subject"
)

// Bounds on a consumer's configuration.
const (
	minHeartbeat = 100 * time.Millisecond
	maxGroups    = 64
	// maxTargetBytes is for DeliverTo and DeliverGroup.
	maxTargetBytes = 2048
	// maxPrefixBytes is for DeadLetter, which every letter in an outbox repeats.
	maxPrefixBytes = len(queuePrefix) + MaxNameBytes
)

var (
	groupName  = regexp.MustCompile(`^[-/=\w]{1,16}$`)
	headerName = regexp.MustCompile(`^[!-9;-~]{1,255}$`) // printable ASCII without a colon
)

// Validate checks the configuration, and that it fits the stream. old is the one that
// it replaces, or nil: a value that was admitted stays good if the stream has changed since.
func (c *ConsumerConfig) Validate(stream *StreamConfig, old *ConsumerConfig) error {
	return cmp.Or(
		c.checkBasics(), c.checkPush(), c.checkPull(), c.checkFits(stream, cmp.Or(old, &ConsumerConfig{})), c.checkFilters(),
		c.checkSampleRate(), c.checkPriority(), c.checkDeadLetter(), c.checkOrder(), c.checkWorkQueue(stream),
	)
}

// CheckGroupName checks the name of a priority group.
func CheckGroupName(name string) error {
	switch {
	case name == "":
		return RuleGroupEmpty.broken("a priority group needs a name")
	case !groupName.MatchString(name):
		return RuleGroupName.broken("priority group %.40q is not valid: it takes up to 16 letters, digits or any of - _ / =", name)
	}
	return nil
}

func (c *ConsumerConfig) checkBasics() error {
	starts := []StartPolicy{StartAll, StartLast, StartNew, StartAtSeq, StartAtTime, StartLastPerSubject}
	switch {
	case !ValidName(c.Name):
		return Errorf(CodeConsumerConfig, "consumer name %q is not valid: %s", c.Name, nameRule)
	case !slices.Contains(starts, c.Start):
		return Errorf(CodeConsumerConfig, "unknown start policy %q", c.Start)
	case (c.Start == StartAtSeq) != (c.StartSeq != 0), c.Start != StartAtTime && c.StartTime != 0:
		return Errorf(CodeConsumerConfig, "the start sequence or time does not fit start policy %q", c.Start)
	case c.Ack != AckNone && c.Ack != AckAll && c.Ack != AckExplicit:
		return Errorf(CodeConsumerConfig, "unknown ack policy %q", c.Ack)
	case min(c.MaxAckPending, c.MaxWaiting, c.MaxPullBatch, c.MaxPullBytes) < 0,
		min(c.AckWait, c.MaxPullExpires, c.IdleLimit, c.Heartbeat, c.PinTTL) < 0, c.PauseUntil < 0:
		return Errorf(CodeConsumerConfig, "a consumer's limits and times cannot be negative")
	case len(c.Backoff) > 0 && slices.Min(c.Backoff) <= 0:
		return Errorf(CodeConsumerConfig, "every backoff must be positive")
	case c.DeliverGroup != "" && !validGroup(c.DeliverGroup):
		return Errorf(CodeConsumerConfig, "deliver group %.200q is not valid", c.DeliverGroup)
	}
	return nil
}

func (c *ConsumerConfig) checkPush() error {
	switch {
	case c.DeliverTo == "":
	case !subject.Literal(c.DeliverTo):
		return RuleDeliverWildcard.broken("deliver subject %.200q has a wildcard", c.DeliverTo)
	case !validTarget(c.DeliverTo):
		return RuleDeliverSubject.broken("deliver subject %.200q is not valid", c.DeliverTo)
	case c.MaxWaiting != 0:
		return RulePushWaiting.broken("a push consumer cannot have max waiting")
	case c.MaxAckPending > 0 && c.Ack == AckNone:
		return RulePushAckPending.broken("a push consumer without acks cannot have max ack pending")
	case c.Heartbeat > 0 && c.Heartbeat < minHeartbeat:
		return RuleHeartbeatShort.broken("a heartbeat must be at least %v", minHeartbeat)
	case c.FlowControl && c.Heartbeat == 0:
		return RuleFlowControlHeartbeat.broken("flow control needs a heartbeat")
	}
	return nil
}

func (c *ConsumerConfig) checkPull() error {
	switch {
	case c.DeliverTo != "":
	case c.RateLimit > 0:
		return RulePullRate.broken("only a push consumer can have a rate limit")
	case c.Heartbeat > 0:
		return RulePullHeartbeat.broken("only a push consumer can have a heartbeat")
	case c.FlowControl:
		return RulePullFlowControl.broken("only a push consumer can have flow control")
	}
	return nil
}

func (c *ConsumerConfig) checkFits(stream *StreamConfig, old *ConsumerConfig) error {
	switch ackPending, idle := stream.ConsumerMaxAckPending, stream.ConsumerIdleLimit; {
	case c.Relay:
	case c.DeliverTo != old.DeliverTo && c.DeliverTo != "" && len(stream.Subjects) > 0 && subject.Filter(stream.Subjects).Match(c.DeliverTo):
		return RuleDeliverCycle.broken("deliver subject %.200q is one of the stream's own", c.DeliverTo)
	case c.MaxAckPending != old.MaxAckPending && ackPending > 0 && c.MaxAckPending > ackPending:
		return RuleAckPendingLimit.broken("the stream limits max ack pending to %d", ackPending)
	case c.IdleLimit != old.IdleLimit && idle > 0 && c.IdleLimit > idle:
		return RuleIdleLimit.broken("the stream limits its consumers' idle time to %v", idle)
	}
	return nil
}

func (c *ConsumerConfig) checkFilters() error {
	if err := checkPatternCount(CodeConsumerConfig, "a consumer's filters", c.Filters); err != nil {
		return err
	}
	if bad, found := firstInvalid(c.Filters); found {
		return RuleFilter.broken("filter %q is not a valid subject", bad)
	}
	if a, b, found := firstOverlap(c.Filters); found {
		return Errorf(CodeFiltersOverlap, "filter %q overlaps with %q", a, b)
	}
	return nil
}

func (c *ConsumerConfig) checkSampleRate() error {
	if c.SampleRate == "" {
		return nil
	}
	switch percent, err := strconv.Atoi(strings.TrimSuffix(c.SampleRate, "%")); {
	case err != nil:
		return RuleSampleRate.broken("the sample rate is not a percentage: %.200v", err)
	case percent < 0:
		return RuleSampleRate.broken("the sample rate is not a percentage: %.200q", c.SampleRate)
	}
	return nil
}

func (c *ConsumerConfig) checkPriority() error {
	switch none := c.Priority == PriorityNone; {
	case none && len(c.Groups) > 0:
		return RuleGroupsPolicy.broken("priority groups need a priority policy")
	case none && c.PinTTL > 0:
		return RulePinTTLPolicy.broken("a pin's TTL needs a priority policy")
	case none:
	case c.Priority != PriorityOverflow && c.Priority != PriorityPinned && c.Priority != PriorityRanked:
		return Errorf(CodeConsumerConfig, "unknown priority policy %q", c.Priority)
	case c.DeliverTo != "":
		return RulePriorityPush.broken("a push consumer cannot have a priority policy")
	case len(c.Groups) == 0:
		return RulePriorityGroups.broken("a priority policy needs a priority group")
	case len(c.Groups) > maxGroups:
		return Errorf(CodeConsumerConfig, "a consumer cannot have more than %d priority groups", maxGroups)
	}
	for _, group := range c.Groups {
		if err := CheckGroupName(group); err != nil {
			return err
		}
	}
	return nil
}

func (c *ConsumerConfig) checkDeadLetter() error {
	switch {
	case c.DeadLetter == "":
	case !validTarget(c.DeadLetter) || len(c.DeadLetter) > maxPrefixBytes:
		return Errorf(CodeConsumerConfig, "dead letter prefix %.200q must be a subject without wildcards, of at most %d bytes", c.DeadLetter, maxPrefixBytes)
	case c.Ack == AckNone:
		return Errorf(CodeConsumerConfig, "a consumer with a dead letter prefix needs acks")
	}
	return nil
}

func (c *ConsumerConfig) checkOrder() error {
	switch byHeader := c.OrderBy == OrderByHeader; {
	case !slices.Contains([]OrderBy{Unordered, OrderBySubject, OrderByHeader, OrderByKey}, c.OrderBy):
		return Errorf(CodeConsumerConfig, `cannot order by %.200q: use "subject" or "header:<name>"`, c.OrderBy)
	case byHeader && !headerName.MatchString(c.OrderHeader):
		return Errorf(CodeConsumerConfig, "cannot order by header %.200q: that is not a header's name", c.OrderHeader)
	case !byHeader && c.OrderHeader != "":
		return Errorf(CodeConsumerConfig, "an ordering header needs ordering by header")
	case c.OrderBy != Unordered && c.Ack != AckExplicit:
		return Errorf(CodeConsumerConfig, "a consumer that orders by %s needs explicit acks", c.OrderBy)
	}
	return nil
}

func (c *ConsumerConfig) checkWorkQueue(stream *StreamConfig) error {
	switch {
	case stream.Retention != RetainWorkQueue || c.Relay:
	case c.Ack != AckExplicit:
		return Errorf(CodeWorkQueueAck, "a work queue's consumers need explicit acks")
	case c.Start != StartAll:
		return Errorf(CodeWorkQueueStart, "a work queue's consumers must start from its first message")
	}
	return nil
}

// checkRivals checks a valid consumer against the others of its work queue. Their
// order does not show in the error, which is a replicated result.
func (c *ConsumerConfig) checkRivals(rivals []*ConsumerConfig) error {
	if len(rivals) == 0 {
		return nil
	}
	if len(c.Filters) == 0 {
		return Errorf(CodeWorkQueueUnfiltered, "an unfiltered consumer must be a work queue's only one")
	}
	comparisons, own := 0, countWildcards(c.Filters)
	for _, rival := range rivals {
		comparisons += own*len(rival.Filters) + countWildcards(rival.Filters)*len(c.Filters)
	}
	if comparisons > maxRivalComparisons {
		return Errorf(CodeConsumerConfig, "the work queue's consumers have too many filters, and too many with wildcards, to rule out an overlap")
	}
	overlaps := c.Filters.Overlapper()
	if slices.ContainsFunc(rivals, func(rival *ConsumerConfig) bool { return overlaps(rival.Filters) }) {
		return Errorf(CodeWorkQueueOverlap, "a work queue's consumers cannot have overlapping filters")
	}
	return nil
}

// validTarget reports whether messages can be sent to s.
func validTarget(s string) bool {
	_, invalid := firstInvalid([]string{s})
	return !invalid && subject.Literal(s) && len(s) <= maxTargetBytes
}

// validGroup reports whether a subscription could name the queue group.
func validGroup(s string) bool {
	return len(s) <= maxTargetBytes && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsSpace)
}
