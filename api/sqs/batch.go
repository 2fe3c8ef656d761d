package sqs

import (
	"slices"

	"github.com/flotillamq/flotilla/api/sqs/settings"
	"github.com/flotillamq/flotilla/api/sqs/wire"
)

// maxBatch is for the entries of a request, and the messages of a receive.
const maxBatch = 10

type entry interface{ EntryID() string }

func checkBatch[E entry](entries []E) error {
	switch {
	case len(entries) == 0:
		return wire.EmptyBatchRequest.Errorf("There should be at least one entry in the request.")
	case len(entries) > maxBatch:
		return wire.TooManyEntriesInBatchRequest.Errorf("Maximum number of entries per request are %d. You have sent %d.", maxBatch, len(entries))
	}
	for i, e := range entries {
		id := e.EntryID()
		if !settings.IsIdentifier(id) {
			return wire.InvalidBatchEntryID.Errorf("The batch entry id %.100q is invalid. %s.", id, settings.IdentifierRule)
		}
		if slices.ContainsFunc(entries[:i], func(earlier E) bool { return earlier.EntryID() == id }) {
			return wire.BatchEntryIDsNotDistinct.Errorf("Id %s repeated.", id)
		}
	}
	return nil
}

// batch sorts a request's entries into those that the engine is to see, as a Job each, and those that fail.
type batch[Job any] struct {
	entries []wire.Entry // one for each job
	jobs    []Job
	failed  []wire.FailedEntry

	// whole is the first failure that is not an entry's own.
	whole *wire.Error
}

func newBatch[Job any](size int) *batch[Job] {
	return &batch[Job]{entries: make([]wire.Entry, 0, size), jobs: make([]Job, 0, size), failed: []wire.FailedEntry{}}
}

// add takes the outcome of an entry's check.
func (b *batch[Job]) add(e wire.Entry, job Job, err error) {
	if err != nil {
		b.fail(e, err)
		return
	}
	b.entries, b.jobs = append(b.entries, e), append(b.jobs, job)
}

func (b *batch[Job]) fail(e wire.Entry, err error) {
	failure := translate(err)
	if b.whole == nil && (failure == errNoQueue || !failure.BySender()) {
		b.whole = failure
	}
	b.failed = append(b.failed, wire.FailedEntry{Entry: e, SenderFault: failure.BySender(), Code: failure.Code, Message: failure.Message})
}

// err fails the whole request if an outage, or the queue's deletion, let no entry succeed.
// SDKs repeat a request that has failed, but never an entry.
func (b *batch[Job]) err(succeeded int) error {
	if succeeded == 0 && b.whole != nil {
		return b.whole
	}
	return nil
}
