package jetstream

import (
	"bytes"
	"strconv"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const (
	batchSeqHeader    = jsrules.BatchPrefix + "Sequence"
	batchCommitHeader = jsrules.BatchPrefix + "Commit"
	maxBatchIDBytes   = 64
)

// The refusals of an atomic batch.
var (
	errBatchDisabled   = &apiError{400, 10174, "atomic publish is disabled"}
	errBatchSeq        = &apiError{400, 10175, "atomic publish sequence is missing"}
	errBatchIncomplete = &apiError{400, 10176, "atomic publish batch is incomplete"}
	errBatchLastID     = &apiError{400, 10177, "atomic publish unsupported header used: Nats-Expected-Last-Msg-Id"}
	errBatchID         = &apiError{400, 10179, "atomic publish batch ID is invalid"}
	errBatchTooLong    = &apiError{400, 10199, "atomic publish batch is too large: " + strconv.Itoa(proto.MaxAtomicMessages)}
	errBatchTooHeavy   = errBatchTooLong.saying("atomic publish batch is too large: %d MiB", proto.MaxAtomicBytes>>20)
	errBatchCommit     = &apiError{400, 10200, "atomic publish batch commit is invalid"}
	errBatchEnd        = errBatchCommit.saying("%s: eob is not supported by Flotilla", errBatchCommit)
	errBatchDuplicate  = &apiError{400, 10201, "atomic publish batch contains duplicate message id"}
	errTooManyBatches  = &apiError{429, 10210, "atomic publish too many inflight"}
)

// abandonReasons has an advisory's word for each refusal that ends an open batch.
var abandonReasons = map[*apiError]string{
	errBatchIncomplete: "incomplete",
	errTooManyBatches:  "incomplete",
	errBatchTooLong:    "large",
	errBatchTooHeavy:   "large",
	errBatchEnd:        "unsupported",
	errAPILevel:        "unsupported",
}

// batchPart is one message of a batch.
type batchPart struct {
	seq     uint64
	commits bool
	// fault is what is wrong with it, if that ends its batch.
	fault   *apiError
	message proto.Message
}

// publishInBatch stages a message, and publishes its batch if it is the commit. A
// message that is only staged gets an empty answer.
func (s *Session) publishInBatch(stream *proto.Assignment, id string, m *proto.CoreMessage, reply string) error {
	seq := natswire.Value(m.Header, batchSeqHeader)
	switch {
	case !stream.Config.AllowAtomic:
		return errBatchDisabled
	case len(id) > maxBatchIDBytes:
		return errBatchID
	case len(seq) == 0:
		return errBatchSeq
	}
	complete, err := s.batches.add(batchKey{stream.ID, stream.Config.Name, id}, readBatchPart(seq, m))
	switch {
	case err != nil:
		return err
	case complete == nil:
		s.answer(reply, nil, nil)
		return nil
	}
	defer s.batches.release(complete)
	return s.commit(stream, id, complete.run, reply)
}

// readBatchPart copies m.
func readBatchPart(seq []byte, m *proto.CoreMessage) *batchPart {
	part := &batchPart{message: proto.Message{
		Subject: m.Subject,
		Header:  bytes.Clone(natswire.Omit(m.Header, "Nats-Required-Api-Level")),
		Body:    bytes.Clone(m.Body),
	}}
	// What is not a number reads as zero, which is in no batch's order.
	part.seq, _ = strconv.ParseUint(string(seq), 10, 64)
	switch commit := string(natswire.Value(m.Header, batchCommitHeader)); {
	case commit == "eob":
		part.fault = errBatchEnd
	case commit != "" && commit != "1":
		part.fault = errBatchCommit
	case needsHigherLevel(m.Header):
		part.fault = errAPILevel
	default:
		part.commits = commit != ""
	}
	return part
}

// commit reads the headers only now. Clients ask for no answer to most messages of
// a batch, so a fault that was reported earlier would be seen only as a gap.
func (s *Session) commit(stream *proto.Assignment, id string, run []proto.Publish, reply string) error {
	for i := range run {
		if err := s.prepare(stream, &run[i]); err != nil {
			return err
		}
		if run[i].ExpectLastID != "" {
			return errBatchLastID
		}
	}
	done, err := s.expectReceipt(reply, acknowledged{stream.Config.Name, id, len(run)})
	if err == nil {
		s.tenant.PublishAll(s.ctx, stream, run, done)
	}
	return err
}
