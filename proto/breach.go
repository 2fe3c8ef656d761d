package proto

// Rule names a rule of configuration that some protocol has an error of its own for.
// It is never stored or sent.
type Rule uint8

// The rules of a stream's own settings.
const (
	RuleReplicas Rule = iota + 1
	RuleNegativeAge
	RuleNegativeWindow
	RuleWindowBeyondAge
	RulePerSubjectDiscard
	RulePerSubjectLimit
	RuleSubject
	RuleSubjectsOverlap
	RuleRollupPurge
	RuleCounterDiscard
	RuleCounterTTL
	RuleCounterSchedules
	RuleCounterRetention
	RuleMarkerNegative
	RuleMarkerShort
	RuleMarkerTTL
	RuleMarkerRollup
	RuleScheduleDiscard
	RuleScheduleRollup
	RuleAsyncMemory
	RuleAsyncReplicas
	RuleAsyncAtomic
	RuleTransformSource
	RuleTransformDest
	RuleRepublishCycle
	RuleRepublishMapping
	RuleCreateSealed
)

// The rules of mirrors and sources.
const (
	RuleMirrorFirstSeq Rule = iota + 64
	RuleMirrorSubjects
	RuleMirrorSources
	RuleMirrorCounters
	RuleMirrorAtomic
	RuleMirrorSchedules
	RuleMirrorMarkers
	RuleMirrorName
	RuleMirrorBothFilters
	RuleMirrorFilter
	RuleMirrorDest
	RuleMirrorOverlap
	RuleSourceSchedules
	RuleSourceRepeated
	RuleSourceName
	RuleSourceBothFilters
	RuleSourceFilter
	RuleSourceDest
	RuleSourceOverlap
	RuleCopyCycle
)

// The rules of a stream's update.
const (
	RuleKeepStorage Rule = iota + 128
	RuleKeepWorkQueue
	RuleKeepSeal
	RuleKeepDenyDelete
	RuleKeepDenyPurge
	RuleKeepMirror
	RuleKeepTTL
	RuleKeepCounters
	RuleKeepSchedules
	RuleKeepPersistence
)

// The rules of a consumer's settings.
const (
	RuleFilter Rule = iota + 192
	RuleDeliverWildcard
	RuleDeliverSubject
	RuleDeliverCycle
	RulePushWaiting
	RulePushAckPending
	RuleHeartbeatShort
	RulePullRate
	RulePullHeartbeat
	RulePullFlowControl
	RuleFlowControlHeartbeat
	RuleAckPendingLimit
	RuleIdleLimit
	RuleSampleRate
	RulePriorityPush
	RulePriorityGroups
	RuleGroupEmpty
	RuleGroupName
	RuleGroupsPolicy
	RulePinTTLPolicy
)

// Breach is the Error for a configuration that breaks a Rule. Only the Error crosses
// the network, so a front door that needs the rule validates on its own node.
type Breach struct {
	Rule Rule
	// Details are the values that the message mentions, in order.
	Details []any
	err     *Error
}

func (b *Breach) Error() string { return b.err.Message }
func (b *Breach) Unwrap() error { return b.err }

func (r Rule) broken(format string, details ...any) error {
	code := CodeStreamConfig
	if r >= RuleFilter {
		code = CodeConsumerConfig
	}
	return &Breach{Rule: r, Details: details, err: Errorf(code, format, details...)}
}
