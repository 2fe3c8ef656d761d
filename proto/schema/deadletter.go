package schema

import "time"

// DeadLetterRoutes lists the durable consumers that have a dead-letter prefix.
type DeadLetterRoutes struct {
	Consumers []DeadLetterRoute `json:"consumers"`
}

// DeadLetterRoute says where one consumer's dead letters go.
type DeadLetterRoute struct {
	Stream   string            `json:"stream"`
	Consumer string            `json:"consumer"`
	Prefix   string            `json:"prefix"`
	Queues   []DeadLetterQueue `json:"queues"`
	Waiting  int               `json:"waiting"` // letters that have not reached one yet
	Problem  string            `json:"problem,omitempty"`
}

// DeadLetterQueue is a stream that captures dead letters, perhaps of several consumers.
type DeadLetterQueue struct {
	Stream   string  `json:"stream"`
	Messages *uint64 `json:"messages,omitempty"` // absent if it did not answer
}

// DeadLetter is a stored message, and what its headers say of its end.
type DeadLetter struct {
	Message
	Dead Death `json:"dead"`
}

// Death is where a dead letter came from, and why.
type Death struct {
	Stream     string    `json:"stream"`
	Consumer   string    `json:"consumer"`
	Seq        uint64    `json:"seq"`
	Subject    string    `json:"subject"`
	Deliveries uint64    `json:"deliveries"`
	Reason     string    `json:"reason"`
	Time       time.Time `json:"time"`
}

// DeadLetters is a page of them. It may be empty before the end, where Next is absent.
type DeadLetters struct {
	Letters []DeadLetter `json:"letters"`
	Next    uint64       `json:"next,omitempty"`
}

// Redrive names dead letters by Seqs, or else with All takes a page of those that
// the other fields select.
type Redrive struct {
	Seqs     []uint64 `json:"seqs,omitempty"`
	All      bool     `json:"all,omitempty"`
	Origin   string   `json:"origin,omitempty"`
	Consumer string   `json:"consumer,omitempty"`
	Subject  string   `json:"subject,omitempty"`
	From     uint64   `json:"from,omitempty"`
	UpTo     uint64   `json:"up_to,omitempty"`
	Limit    int      `json:"limit,omitempty"`
}

// Redriven answers a Redrive. Next and UpTo are the From and UpTo of the next page.
type Redriven struct {
	Redriven uint64 `json:"redriven"`
	Waiting  int    `json:"waiting"` // in the stream's outbox
	Problem  string `json:"problem,omitempty"`
	Next     uint64 `json:"next,omitempty"`
	UpTo     uint64 `json:"up_to,omitempty"`
}
