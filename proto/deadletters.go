package proto

// MaxDeadLetters bounds the dead letters that one request selects.
const MaxDeadLetters = 1000

// DeadSelection picks dead letters among the messages of the stream that holds them.
type DeadSelection struct {
	// From and UpTo are sequences there. A zero UpTo is the stream's present end.
	From, UpTo uint64
	Limit      int
	// These go by the letter's header. Subject is a pattern. An empty one takes any.
	Origin, Consumer, Subject string
}

// DeadPage is the part of a selection that one request got through, and may be
// empty before the end.
type DeadPage struct {
	Letters []Stored
	// Next and UpTo continue the selection. Next is zero at its end.
	Next, UpTo uint64
}

// Redrive is the outcome of sending dead letters back.
type Redrive struct {
	Redriven uint64
	// Outbox has those that have not arrived yet.
	Outbox     OutboxState
	Next, UpTo uint64 // as in DeadPage
}

// DeadLetterRoute is a durable consumer that has DeadLetter, and where that leads.
type DeadLetterRoute struct {
	Stream, Consumer, Prefix string
	Targets                  []DeadLetterTarget
	// Waiting counts its letters in the stream's outbox, and Problem says why any are there.
	Waiting int
	Problem string
}

// DeadLetterTarget is a stream that captures dead letters.
type DeadLetterTarget struct {
	Stream string
	// State is nil if the stream did not answer.
	State *StreamState
}
