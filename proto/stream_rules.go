package proto

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto/subject"
)

// minMarkerTTL is the least that a stream's MarkerTTL can be, unless it is zero.
const minMarkerTTL = time.Second

// Validate checks the configuration on its own.
func (c *StreamConfig) Validate() error {
	return cmp.Or(
		c.checkBasics(), c.checkTags(), c.checkCounters(), c.checkDiscard(), c.checkMarkers(), c.checkSchedules(), c.checkPersistence(),
		c.checkMirror(), c.checkSources(), c.checkSubjects(), c.checkTransform(), c.checkRepublish(), c.checkQueue(),
	)
}

// CheckNew checks that a client may ask for a new stream configured as c, if c is
// valid. A restore may make any valid one.
func (c *StreamConfig) CheckNew() error {
	if c.Sealed {
		return RuleCreateSealed.broken("a new stream cannot be sealed")
	}
	return nil
}

// ValidateUpdate checks that a stream configured as old may become c.
func (c *StreamConfig) ValidateUpdate(old *StreamConfig) error {
	if err := c.Validate(); err != nil {
		return err
	}
	switch {
	case c.Memory != old.Memory:
		return RuleKeepStorage.broken("an update cannot change the storage type")
	case (c.Retention == RetainWorkQueue) != (old.Retention == RetainWorkQueue):
		return RuleKeepWorkQueue.broken("an update cannot change retention to or from work queue")
	case !c.Queue.sameKind(old.Queue):
		return Errorf(CodeStreamConfig, "an update cannot make a stream a queue, or the reverse, nor change a queue's kind or partitions")
	case old.Restoring(): // it was only what the restore needed, and no client has relied on it
		return nil
	case old.Sealed && !c.Sealed:
		return RuleKeepSeal.broken("an update cannot unseal a stream")
	case old.DenyDelete && !c.DenyDelete:
		return RuleKeepDenyDelete.broken("an update cannot lift deny delete")
	case old.DenyPurge && !c.DenyPurge:
		return RuleKeepDenyPurge.broken("an update cannot lift deny purge")
	case c.Mirror != nil && !bytes.Equal(Encode(c.Mirror), Encode(old.Mirror)):
		return RuleKeepMirror.broken("an update can remove a mirror's origin, but not add or change it")
	case old.AllowTTL && !c.AllowTTL:
		return RuleKeepTTL.broken("an update cannot turn message TTLs off")
	case c.Counters != old.Counters:
		return RuleKeepCounters.broken("an update cannot turn counters on or off")
	case old.AllowSchedules && !c.AllowSchedules:
		return RuleKeepSchedules.broken("an update cannot turn schedules off")
	case c.AsyncPersist != old.AsyncPersist:
		return RuleKeepPersistence.broken("an update cannot change the persist mode")
	}
	return nil
}

// ApplySeal turns off, if the stream is sealed, each setting that could remove a message.
func (c *StreamConfig) ApplySeal() {
	if c.Sealed {
		c.MaxAge, c.AllowRollup = 0, false
		c.DiscardNew, c.DenyDelete, c.DenyPurge = true, true, true
	}
}

func (c *StreamConfig) checkBasics() error {
	switch {
	case !ValidName(c.Name):
		return Errorf(CodeStreamConfig, "stream name %q is not valid: %s", c.Name, nameRule)
	case c.Retention != RetainLimits && c.Retention != RetainInterest && c.Retention != RetainWorkQueue:
		return Errorf(CodeStreamConfig, "unknown retention policy %q", c.Retention)
	case c.Replicas < 1 || c.Replicas > MaxReplicas:
		return RuleReplicas.broken("replicas must be between 1 and %d", MaxReplicas)
	case c.MaxAge < 0:
		return RuleNegativeAge.broken("max age cannot be negative")
	case c.DuplicateWindow < 0:
		return RuleNegativeWindow.broken("the duplicate window cannot be negative")
	case c.MaxAge > 0 && c.DuplicateWindow > c.MaxAge && c.Queue == nil:
		return RuleWindowBeyondAge.broken("the duplicate window cannot be longer than max age")
	case c.MaxConsumers < 0 || c.ConsumerMaxAckPending < 0 || c.ConsumerIdleLimit < 0:
		return Errorf(CodeStreamConfig, "the limits on consumers cannot be negative")
	case c.FirstSeq > maxFirstSeq:
		return Errorf(CodeStreamConfig, "the first sequence cannot exceed %d", maxFirstSeq)
	case c.AllowRollup && c.DenyPurge:
		return RuleRollupPurge.broken("a stream that denies purges cannot allow rollups")
	}
	return nil
}

func (c *StreamConfig) checkTags() error {
	if strings.Contains(c.SpreadBy, ":") {
		return Errorf(CodeStreamConfig, `spread by takes a tag's key, such as "az", and not the tag %q`, c.SpreadBy)
	}
	excluded := make(map[string]bool, len(c.ExcludedTags))
	for _, tag := range c.ExcludedTags {
		excluded[FoldTag(tag)] = true
	}
	for _, tag := range c.Tags {
		if excluded[FoldTag(tag)] {
			return Errorf(CodeStreamConfig, "tag %q is both required and excluded", tag)
		}
	}
	return nil
}

func (c *StreamConfig) checkDiscard() error {
	switch {
	case c.DiscardNewPerSubject && !c.DiscardNew:
		return RulePerSubjectDiscard.broken("discard new per subject needs discard new")
	case c.DiscardNewPerSubject && c.MaxPerSubject == 0:
		return RulePerSubjectLimit.broken("discard new per subject needs a limit per subject")
	}
	return nil
}

// The next three checks excuse what ApplySeal does.

func (c *StreamConfig) checkCounters() error {
	switch {
	case !c.Counters:
	case c.DiscardNew && !c.Sealed:
		return RuleCounterDiscard.broken("a stream of counters cannot discard new messages")
	case c.AllowTTL:
		return RuleCounterTTL.broken("a stream of counters cannot allow message TTLs")
	case c.AllowSchedules:
		return RuleCounterSchedules.broken("a stream of counters cannot allow schedules")
	case c.Retention != RetainLimits:
		return RuleCounterRetention.broken("a stream of counters needs limits retention")
	}
	return nil
}

func (c *StreamConfig) checkMarkers() error {
	switch {
	case c.MarkerTTL == 0:
	case c.MarkerTTL < 0:
		return RuleMarkerNegative.broken("the marker TTL cannot be negative")
	case c.MarkerTTL < minMarkerTTL:
		return RuleMarkerShort.broken("the marker TTL must be at least %v", minMarkerTTL)
	case !c.AllowTTL:
		return RuleMarkerTTL.broken("a stream with a marker TTL must allow message TTLs")
	case !c.AllowRollup && !c.Sealed:
		return RuleMarkerRollup.broken("a stream with a marker TTL must allow rollups")
	}
	return nil
}

func (c *StreamConfig) checkSchedules() error {
	switch {
	case !c.AllowSchedules || c.Sealed:
	case c.DiscardNew:
		return RuleScheduleDiscard.broken("a stream with schedules cannot discard new messages")
	case !c.AllowRollup:
		return RuleScheduleRollup.broken("a stream with schedules must allow rollups")
	}
	return nil
}

func (c *StreamConfig) checkPersistence() error {
	switch {
	case !c.AsyncPersist:
	case c.Memory:
		return RuleAsyncMemory.broken("the async persist mode needs file storage")
	case c.Replicas > 1:
		return RuleAsyncReplicas.broken("the async persist mode needs a single replica")
	case c.AllowAtomic:
		return RuleAsyncAtomic.broken("the async persist mode cannot go with atomic batches")
	}
	return nil
}

func (c *StreamConfig) checkSubjects() error {
	if err := checkPatternCount(CodeStreamConfig, "a stream's subjects", c.Subjects); err != nil {
		return err
	}
	if bad, found := firstInvalid(c.Subjects); found {
		return RuleSubject.broken("subject %q is not valid", bad)
	}
	if a, b, found := firstOverlap(c.Subjects); found {
		return RuleSubjectsOverlap.broken("subject %q overlaps with %q", a, b)
	}
	return nil
}

func (c *StreamConfig) checkTransform() error {
	if c.Transform == nil {
		return nil
	}
	return c.Transform.check(RuleTransformSource, RuleTransformDest)
}

func (c *StreamConfig) checkRepublish() error {
	r := c.Republish
	if r == nil {
		return nil
	}
	dest := cmp.Or(r.Dest, r.filter())
	if slices.ContainsFunc(c.Subjects, func(own string) bool { return subject.Overlap(dest, own) }) {
		return RuleRepublishCycle.broken("republishing to %q would reach the stream's own subjects", dest)
	}
	if err := r.check(RuleRepublishMapping, RuleRepublishMapping); err != nil {
		return RuleRepublishMapping.broken("cannot republish from %q to %q: %v", r.Source, r.Dest, err)
	}
	return nil
}

// maxFirstSeq leaves a stream more Plausible sequences than it can ever use.
const maxFirstSeq uint64 = 1 << 61
