package jetstream

import (
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

func badStream(description string) *apiError { return errStreamConfig.saying("%s", description) }

// breachErrors has JetStream's error for each rule of configuration. A description
// picks from the breach's details by index.
var breachErrors = map[proto.Rule]*apiError{
	proto.RuleReplicas:          badStream("maximum replicas is %[1]d"),
	proto.RuleNegativeAge:       badStream("max age can not be negative"),
	proto.RuleNegativeWindow:    badStream("duplicates window can not be negative"),
	proto.RuleWindowBeyondAge:   badStream("duplicates window can not be larger then max age"),
	proto.RulePerSubjectDiscard: badStream("discard new per subject requires discard new policy to be set"),
	proto.RulePerSubjectLimit:   badStream("discard new per subject requires max msgs per subject > 0"),
	proto.RuleSubject:           badStream("invalid subject"),
	proto.RuleSubjectsOverlap:   badStream("subject %[1]q overlaps with %[2]q"),
	proto.RuleRollupPurge:       badStream("roll-ups require the purge permission"),
	proto.RuleCounterDiscard:    badStream("counter stream cannot use discard new"),
	proto.RuleCounterTTL:        badStream("counter stream cannot use message TTLs"),
	proto.RuleCounterSchedules:  badStream("counter stream cannot use message schedules"),
	proto.RuleCounterRetention:  badStream("counter stream can only use limits retention"),
	proto.RuleMarkerNegative:    badStream("subject delete marker TTL must not be negative"),
	proto.RuleMarkerShort:       badStream("subject delete marker TTL must be at least 1 second"),
	proto.RuleMarkerTTL:         badStream("subject delete marker cannot be set if message TTLs are disabled"),
	proto.RuleMarkerRollup:      badStream("subject delete marker cannot be set if roll-ups are disabled"),
	proto.RuleScheduleDiscard:   badStream("message scheduling cannot use discard new"),
	proto.RuleScheduleRollup:    badStream("message scheduling cannot be set if roll-ups are disabled"),
	proto.RuleAsyncMemory:       badStream("async persist mode is only supported on file storage"),
	proto.RuleAsyncReplicas:     badStream("async persist mode is not supported on replicated streams"),
	proto.RuleAsyncAtomic:       badStream("async persist mode is not supported with atomic batch publish"),
	proto.RuleTransformSource:   {400, 10155, "stream transform source: invalid subject %[1]s"},
	proto.RuleTransformDest:     {400, 10156, "stream transform: %[1]v"},
	proto.RuleRepublishCycle:    badStream("stream configuration for republish destination forms a cycle"),
	proto.RuleRepublishMapping:  badStream("stream configuration for republish with transform from '%[1]s' to '%[2]s' not valid"),
	proto.RuleCreateSealed:      badStream("stream configuration for create can not be sealed"),

	proto.RuleMirrorFirstSeq:    {400, 10143, "stream mirrors can not have first sequence configured"},
	proto.RuleMirrorSubjects:    {400, 10034, "stream mirrors can not contain subjects"},
	proto.RuleMirrorSources:     {400, 10031, "stream mirrors can not also contain other sources"},
	proto.RuleMirrorCounters:    {400, 10173, "stream mirrors can not also calculate counters"},
	proto.RuleMirrorAtomic:      {400, 10198, "stream mirrors can not also use atomic publishing"},
	proto.RuleMirrorSchedules:   {400, 10186, "stream mirrors can not also schedule messages"},
	proto.RuleMirrorMarkers:     badStream("subject delete markers forbidden on mirrors"),
	proto.RuleMirrorName:        {400, 10142, "mirrored stream name is invalid"},
	proto.RuleMirrorBothFilters: {400, 10150, "mirror with multiple subject transforms cannot also have a single subject filter"},
	proto.RuleMirrorFilter:      {400, 10151, "mirror transform source: invalid subject %[1]s"},
	proto.RuleMirrorDest:        {400, 10154, "mirror transform: %[1]v"},
	proto.RuleMirrorOverlap:     {400, 10152, "mirror subject filters can not overlap"},
	proto.RuleSourceSchedules:   {400, 10187, "stream source can not also schedule messages"},
	proto.RuleSourceRepeated:    {400, 10140, "duplicate source configuration detected"},
	proto.RuleSourceName:        {400, 10141, "sourced stream name is invalid"},
	proto.RuleSourceBothFilters: {400, 10144, "source with multiple subject transforms cannot also have a single subject filter"},
	proto.RuleSourceFilter:      {400, 10145, "source transform source: invalid subject %[1]s"},
	proto.RuleSourceDest:        {400, 10146, "source transform: %[1]v"},
	proto.RuleSourceOverlap:     {400, 10147, "source filters can not overlap"},
	proto.RuleCopyCycle:         badStream("detected cycle"),

	proto.RuleKeepStorage:     badStream("stream configuration update can not change storage type"),
	proto.RuleKeepWorkQueue:   badStream("stream configuration update can not change retention policy to/from workqueue"),
	proto.RuleKeepSeal:        badStream("stream configuration update can not unseal a sealed stream"),
	proto.RuleKeepDenyDelete:  badStream("stream configuration update can not cancel deny message deletes"),
	proto.RuleKeepDenyPurge:   badStream("stream configuration update can not cancel deny purge"),
	proto.RuleKeepMirror:      {400, 10055, "stream mirror configuration can not be updated"},
	proto.RuleKeepTTL:         badStream("message TTL status can not be disabled"),
	proto.RuleKeepCounters:    badStream("stream configuration update can not change message counter setting"),
	proto.RuleKeepSchedules:   badStream("message schedules can not be disabled"),
	proto.RuleKeepPersistence: badStream("stream configuration update can not change persist mode"),

	proto.RuleFilter:               badStream("invalid subject"),
	proto.RuleDeliverWildcard:      {400, 10079, "consumer deliver subject has wildcards"},
	proto.RuleDeliverSubject:       errBadDeliverSubject,
	proto.RuleDeliverCycle:         {400, 10081, "consumer deliver subject forms a cycle"},
	proto.RulePushWaiting:          {400, 10080, "consumer in push mode can not set max waiting"},
	proto.RulePushAckPending:       {400, 10082, "consumer requires ack policy for max ack pending"},
	proto.RuleHeartbeatShort:       {400, 10083, "consumer idle heartbeat needs to be >= %[1]v"},
	proto.RulePullRate:             {400, 10086, "consumer in pull mode can not have rate limit set"},
	proto.RulePullHeartbeat:        {400, 10088, "consumer idle heartbeat requires a push based consumer"},
	proto.RulePullFlowControl:      {400, 10089, "consumer flow control requires a push based consumer"},
	proto.RuleFlowControlHeartbeat: {400, 10108, "consumer with flow control also needs heartbeats"},
	proto.RuleAckPendingLimit:      {400, 10121, "consumer max ack pending exceeds system limit of %[1]d"},
	proto.RuleIdleLimit:            {400, 10153, "consumer inactive threshold exceeds system limit of %[1]v"},
	proto.RuleSampleRate:           {400, 10095, "failed to parse consumer sampling configuration: %.200[1]s"},
	proto.RulePriorityPush:         {400, 10178, "priority groups can not be used with push consumers"},
	proto.RulePriorityGroups:       {400, 10159, "Setting PriorityPolicy requires at least one PriorityGroup to be set"},
	proto.RuleGroupEmpty:           {400, 10161, "Group name cannot be an empty string"},
	proto.RuleGroupName:            {400, 10162, "Valid priority group name must match A-Z, a-z, 0-9, -_/=)+ and may not exceed 16 characters"},
	proto.RuleGroupsPolicy:         {400, 10196, "consumer can not have priority groups when policy is none"},
	proto.RulePinTTLPolicy:         {400, 10197, "PinnedTTL cannot be set when PriorityPolicy is none"},
}

func describeBreach(b *proto.Breach) *apiError {
	kind := breachErrors[b.Rule]
	if strings.Contains(kind.Description, "%") {
		return kind.saying(kind.Description, b.Details...)
	}
	return kind
}
