package wire

import (
	"fmt"
	"net/http"
)

// Fault is a kind of error. Clients know it by its type or by its code, depending on their age.
type Fault struct {
	Type   string // in the JSON protocol
	Code   string // in the query protocol, and in a batch
	Status int
}

const (
	sqsShape     = "com.amazonaws.sqs#"
	serviceShape = "com.amazon.coral.service#"
	legacyPrefix = "AWS.SimpleQueueService."
)

func plain(name string, status int) Fault { return Fault{sqsShape + name, name, status} }
func prefixed(name string, status int) Fault {
	return Fault{sqsShape + name, legacyPrefix + name, status}
}

// common is a fault that all of AWS's services have.
func common(name string, status int) Fault {
	return Fault{serviceShape + name + "Exception", name, status}
}

// The faults.
var (
	QueueDoesNotExist    = Fault{sqsShape + "QueueDoesNotExist", legacyPrefix + "NonExistentQueue", http.StatusBadRequest}
	QueueNameExists      = Fault{sqsShape + "QueueNameExists", "QueueAlreadyExists", http.StatusBadRequest}
	QueueDeletedRecently = prefixed("QueueDeletedRecently", http.StatusBadRequest)
	PurgeQueueInProgress = prefixed("PurgeQueueInProgress", http.StatusForbidden)
	UnsupportedOperation = prefixed("UnsupportedOperation", http.StatusBadRequest)

	EmptyBatchRequest            = prefixed("EmptyBatchRequest", http.StatusBadRequest)
	TooManyEntriesInBatchRequest = prefixed("TooManyEntriesInBatchRequest", http.StatusBadRequest)
	BatchEntryIDsNotDistinct     = prefixed("BatchEntryIdsNotDistinct", http.StatusBadRequest)
	InvalidBatchEntryID          = prefixed("InvalidBatchEntryId", http.StatusBadRequest)
	BatchRequestTooLong          = prefixed("BatchRequestTooLong", http.StatusBadRequest)

	InvalidAttributeName   = plain("InvalidAttributeName", http.StatusBadRequest)
	InvalidAttributeValue  = plain("InvalidAttributeValue", http.StatusBadRequest)
	InvalidMessageContents = plain("InvalidMessageContents", http.StatusBadRequest)
	ReceiptHandleIsInvalid = plain("ReceiptHandleIsInvalid", http.StatusNotFound)
	ResourceNotFound       = plain("ResourceNotFoundException", http.StatusNotFound)
	InvalidAddress         = plain("InvalidAddress", http.StatusNotFound)
	OverLimit              = plain("OverLimit", http.StatusForbidden)
	// SDKs back off and try this again. Botocore's default mode does so only with this status.
	RequestThrottled = plain("RequestThrottled", http.StatusForbidden)

	InvalidParameterValue = common("InvalidParameterValue", http.StatusBadRequest)
	MissingParameter      = Fault{serviceShape + "MissingRequiredParameterException", "MissingParameter", http.StatusBadRequest}
	InvalidAction         = common("InvalidAction", http.StatusBadRequest)
	MissingAction         = common("MissingAction", http.StatusBadRequest)
	MalformedQueryString  = common("MalformedQueryString", http.StatusBadRequest)
	MalformedInput        = Fault{serviceShape + "SerializationException", "MalformedInput", http.StatusBadRequest}

	AccessDenied               = common("AccessDenied", http.StatusForbidden)
	IncompleteSignature        = common("IncompleteSignature", http.StatusBadRequest)
	SignatureDoesNotMatch      = Fault{serviceShape + "InvalidSignatureException", "SignatureDoesNotMatch", http.StatusForbidden}
	InvalidClientTokenID       = Fault{serviceShape + "UnrecognizedClientException", "InvalidClientTokenId", http.StatusForbidden}
	MissingAuthenticationToken = common("MissingAuthenticationToken", http.StatusForbidden)

	InternalFailure    = Fault{serviceShape + "InternalFailure", "InternalFailure", http.StatusInternalServerError}
	ServiceUnavailable = common("ServiceUnavailable", http.StatusServiceUnavailable)
)

// BySender reports whether the request was at fault.
func (f Fault) BySender() bool { return f.Status < http.StatusInternalServerError }

func (f Fault) party() string {
	if f.BySender() {
		return "Sender"
	}
	return "Receiver"
}

// Error is a refusal. Its message is for users.
type Error struct {
	Fault
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error of that kind.
func (f Fault) Errorf(format string, args ...any) *Error {
	return &Error{f, fmt.Sprintf(format, args...)}
}

// Missing is the error for a parameter that is absent or empty.
func Missing(parameter string) *Error {
	return MissingParameter.Errorf("The request must contain the parameter %s.", parameter)
}

// Invalid is the error for a parameter's value. The reason is a format, and a sentence without its full stop.
func Invalid(parameter string, value any, reason string, args ...any) *Error {
	return InvalidParameterValue.Errorf("Value %.300s for parameter %s is invalid. Reason: %s.", fmt.Sprint(value), parameter, fmt.Sprintf(reason, args...))
}
