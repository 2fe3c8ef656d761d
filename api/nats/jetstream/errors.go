package jetstream

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/proto"
)

// apiError is JetStream's error object. Some clients fail on any further key.
type apiError struct {
	Status      int    `json:"code"`
	Number      int    `json:"err_code"`
	Description string `json:"description"`
}

func (e *apiError) Error() string { return e.Description }

// saying returns the same kind of error with another description.
func (e *apiError) saying(format string, args ...any) *apiError {
	return &apiError{e.Status, e.Number, fmt.Sprintf(format, args...)}
}

// The errors that the front door raises itself. The numbers are JetStream's, and
// so are the descriptions, which some clients compare.
var (
	errBadRequest      = &apiError{400, 10003, "bad request"}
	errInvalidJSON     = &apiError{400, 10025, "invalid JSON"}
	errNotEmpty        = &apiError{400, 10038, "expected an empty request payload"}
	errTooManyRequests = &apiError{429, 10167, "too many requests"}
	errAPILevel        = &apiError{412, 10185, "JetStream minimum api level required"}
	errPedantic        = &apiError{400, 10157, "pedantic mode"}
	errForbidden       = &apiError{403, 10003, ""} // JetStream has no number for it
	errInternal        = &apiError{500, 10051, ""}

	errStreamConfig     = &apiError{500, 10052, ""}
	errStreamMismatch   = &apiError{400, 10056, "stream name in subject does not match request"}
	errStreamSeparator  = &apiError{400, 10128, "Stream name can not contain path separators"}
	errNegativeReplicas = &apiError{400, 10133, "replicas count cannot be negative"}
	errNoPlacement      = &apiError{400, 10005, ""}
	errMirrorFailed     = &apiError{500, 10029, ""}
	errSourceFailed     = &apiError{500, 10045, ""}
	errStreamUpdate     = &apiError{500, 10069, ""}
	errMirrorTooSmall   = &apiError{400, 10030, "stream mirror must have max message size >= source"}
	errSourceTooLarge   = &apiError{400, 10046, "stream source must have max message size >= target"}
	errNothingToDelete  = &apiError{400, 10043, ""}

	errPeerNotMember  = &apiError{400, 10040, ""}
	errPeerRemap      = &apiError{503, 10075, ""}
	errDeliverSubject = &apiError{400, 10015, "deliver subject not valid"}
	errRestoreExists  = &apiError{400, 10130, "stream name already in use, cannot restore"}

	errWrongStream       = &apiError{400, 10060, "expected stream does not match"}
	errHeaderTooLarge    = &apiError{400, 10097, "header size exceeds maximum allowed of 64k"}
	errSubjectWithoutSeq = &apiError{400, 10193, "missing sequence for expected last sequence per subject"}

	errConsumerConfig      = &apiError{500, 10012, ""}
	errConsumerSeparator   = &apiError{400, 10127, "Consumer name can not contain path separators"}
	errNoConsumerConfig    = &apiError{400, 10078, "consumer config required"}
	errNoConsumerToUpdate  = &apiError{400, 10149, "consumer does not exist"}
	errDurableMismatch     = &apiError{400, 10017, "consumer name in subject does not match durable name in request"}
	errDurableNotSet       = &apiError{400, 10018, "consumer expected to be durable but a durable name was not set"}
	errDurableNotExpected  = &apiError{400, 10020, "consumer expected to be ephemeral but a durable name was set in request"}
	errFilterMismatch      = &apiError{400, 10131, "Consumer create request did not match filtered subject from create subject"}
	errBothFilterFields    = &apiError{400, 10136, "consumer cannot have both FilterSubject and FilterSubjects specified"}
	errFiltersInSubject    = &apiError{400, 10137, "consumer with multiple subject filters cannot use subject based API"}
	errEmptyFilter         = &apiError{400, 10139, "consumer filter in FilterSubjects cannot be empty"}
	errStartPolicy         = &apiError{400, 10094, ""}
	errNegativeAckWait     = &apiError{400, 10183, "consumer ack wait needs to be positive"}
	errBadBackoff          = &apiError{400, 10184, "consumer backoff needs to be positive"}
	errBackoffTooLong      = &apiError{400, 10116, "max deliver is required to be > length of backoff values"}
	errMaxExpiresTooSmall  = &apiError{400, 10115, "consumer max request expires needs to be >= 1ms"}
	errConsumerReplicas    = &apiError{400, 10126, "consumer config replica count exceeds parent stream"}
	errReplicasDiffer      = &apiError{400, 10134, "consumer config replicas must match interest retention stream's replicas"}
	errBadDeliverSubject   = &apiError{400, 10112, "invalid push consumer deliver subject"}
	errConsumerInUse       = &apiError{400, 10013, "consumer name already in use"}
	errConsumerDescription = &apiError{400, 10107, ""}
	errConsumerMetadata    = &apiError{400, 10135, ""}
	errWorkQueueWithoutAck = &apiError{400, 10084, "consumer in pull mode requires explicit ack policy on workqueue stream"}
)

// engineErrors translates the engine's codes. An entry without a description
// takes the engine's message.
var engineErrors = map[proto.Code]*apiError{
	proto.CodeBadRequest:     {400, 10003, ""},
	proto.CodeUnsupported:    {400, 10003, ""},
	proto.CodeBusy:           {429, 10167, ""},
	proto.CodeUnavailable:    {503, 10008, ""},
	proto.CodeOutcomeUnknown: {503, 10008, ""},
	proto.CodeNoRoom:         {503, 10023, ""},
	proto.CodeLimit:          {400, 10002, ""},

	proto.CodeUnauthenticated: errForbidden, // a guest's
	proto.CodeForbidden:       errForbidden,
	proto.CodeRevoked:         errForbidden,
	proto.CodeSuspended:       errForbidden,
	proto.CodeOverQuota:       {400, 10002, ""},
	proto.CodeRateLimited:     {429, 10167, ""},
	proto.CodeTenantNotFound:  {503, 10039, "JetStream not enabled for account"},

	proto.CodeNodeNotFound: {400, 10044, ""},
	proto.CodeUnsafe:       {400, 10003, ""},
	proto.CodeConflict:     {400, 10202, ""},
	proto.CodeMissingKey:   {500, 10062, ""},
	proto.CodeBadArchive:   {500, 10062, ""},

	proto.CodeStreamNotFound:  {404, 10059, "stream not found"},
	proto.CodeStreamExists:    {400, 10058, "stream name already in use with a different configuration"},
	proto.CodeStreamConfig:    errStreamConfig,
	proto.CodeSubjectOverlap:  {400, 10065, "subjects overlap with an existing stream"},
	proto.CodeNoPlacement:     errNoPlacement,
	proto.CodeMessageNotFound: {404, 10037, "no message found"},
	proto.CodeDeleteDenied:    {500, 10057, "message delete not permitted"},
	proto.CodeSealed:          {400, 10109, "invalid operation on sealed stream"},
	proto.CodePurgeDenied:     {500, 10110, "stream purge not permitted"},

	proto.CodeMessageTooLarge:   {400, 10054, "message size exceeds maximum allowed"},
	proto.CodeMaxMessages:       {503, 10077, "maximum messages exceeded"},
	proto.CodeMaxBytes:          {503, 10077, "maximum bytes exceeded"},
	proto.CodeMaxPerSubject:     {503, 10077, "maximum messages per subject exceeded"},
	proto.CodeWrongLastSequence: {400, 10071, ""},
	proto.CodeWrongLastID:       {400, 10070, ""},
	proto.CodeMirrored:          {400, 10003, ""},
	proto.CodeRollupDenied:      errRollup,
	proto.CodeTTLDisabled:       {400, 10166, "per-message TTL is disabled"},
	proto.CodeSchedulesDisabled: {400, 10188, "message schedules is disabled"},
	proto.CodeNotASchedule:      {400, 10212, "message schedules invalid scheduler"},
	proto.CodeCountersDisabled:  {400, 10168, "message counters is disabled"},
	proto.CodeIncrementMissing:  {400, 10169, "message counter increment is missing"},
	proto.CodeIncrementInvalid:  {400, 10171, "message counter increment is invalid"},
	proto.CodeCounterBroken:     {400, 10172, "message counter is broken"},
	proto.CodeAtomicDisabled:    errBatchDisabled,
	proto.CodeAtomicDuplicate:   errBatchDuplicate,
	proto.CodeAtomicExpectation: {400, 10164, "wrong last sequence"},

	proto.CodeConsumerNotFound:    {404, 10014, "consumer not found"},
	proto.CodeConsumerExists:      {400, 10148, "consumer already exists"},
	proto.CodeConsumerConfig:      errConsumerConfig,
	proto.CodeConsumerImmutable:   errConsumerConfig,
	proto.CodeMaxConsumers:        {400, 10026, "maximum consumers limit reached"},
	proto.CodeFiltersOverlap:      {400, 10138, "consumer subject filters cannot overlap"},
	proto.CodeWorkQueueAck:        {400, 10098, "workqueue stream requires explicit ack"},
	proto.CodeWorkQueueUnfiltered: {400, 10099, "multiple non-filtered consumers not allowed on workqueue stream"},
	proto.CodeWorkQueueOverlap:    {400, 10100, "filtered consumer not unique on workqueue stream"},
	proto.CodeWorkQueueStart:      {400, 10101, "consumer must be deliver all on workqueue stream"},
	proto.CodeUnknownGroup:        {400, 10160, "Provided priority group does not exist for this consumer"},
}

// limitErrors has the numbers that CodeLimit and CodeOverQuota take in some types of response.
var limitErrors = map[string]*apiError{
	"stream_create":   {400, 10027, ""},
	"consumer_create": {400, 10026, ""},
}

// toAPIError translates any error, or nil.
func toAPIError(err error) *apiError {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*apiError](err); ok {
		return e
	}
	if breach, ok := errors.AsType[*proto.Breach](err); ok && breachErrors[breach.Rule] != nil {
		return describeBreach(breach)
	}
	cause := proto.AsError(err)
	kind := cmp.Or(engineErrors[cause.Code], errInternal)
	return &apiError{kind.Status, kind.Number, cmp.Or(kind.Description, cause.Message)}
}

// unsupported refuses a feature by its name.
func unsupported(format string, args ...any) *apiError {
	return errBadRequest.saying("%s is not supported by Flotilla", fmt.Sprintf(format, args...))
}

func pedantic(why string) *apiError { return errPedantic.saying("pedantic mode: %s", why) }

// isAbsent reports whether err means that nothing would listen on the subject
// in nats-server, where each stream and consumer has its own subscriptions.
func isAbsent(err error) bool {
	code := proto.CodeOf(err)
	return code == proto.CodeStreamNotFound || code == proto.CodeConsumerNotFound
}

// unserved reports a failure to a request whose answers have no error object.
func unserved(client Client, requested, reply string, err error) {
	why := ""
	if !isAbsent(err) {
		why = err.Error()
	}
	if code := proto.CodeOf(err); code == proto.CodeForbidden || code == proto.CodeUnauthenticated {
		client.Forbid(requested)
	}
	if reply != "" {
		client.NoResponders(requested, reply, why)
	}
}
