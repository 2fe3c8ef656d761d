package jetstream

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	// defaultRunBytes ends a batched get that sets no max_bytes.
	defaultRunBytes = 64 << 20
	// runPageBytes is what a batched get holds at a time, while its client reads.
	runPageBytes = 1 << 20
)

var (
	statusNoMessage      = natswire.Status(404, "Message Not Found")
	statusNoResults      = natswire.Status(404, "No Results")
	statusTooManyGets    = natswire.Status(429, "Too Many Requests")
	statusTooManyResults = natswire.Status(413, "Too Many Results")
)

// directGet serves "<stream>" or "<stream>.<subject>", without blocking. The
// answers are the messages themselves, or a status.
func (s *Session) directGet(target string, m *proto.CoreMessage) (served bool) {
	stream, lastOf, _ := strings.Cut(target, ".")
	if a := s.tenant.Stream(stream); a == nil || !a.Config.AllowDirect || m.Reply == "" {
		return false
	}
	if needsHigherLevel(m.Header) {
		s.answer(m.Reply, statusAPILevel, nil)
		return true
	}
	requested, reply, body := m.Subject, m.Reply, bytes.Clone(m.Body)
	accepted := s.spawn(m, func() {
		get, err := parseGet(body, lastOf)
		if err != nil {
			s.answer(reply, badGetStatus(toAPIError(err)), nil)
			return
		}
		d := direct{session: s, stream: stream, reply: reply, get: get}
		if err := d.serve(); err != nil {
			unserved(s.client, requested, reply, err)
		}
	})
	if !accepted {
		s.answer(reply, statusTooManyGets, nil)
	}
	return true
}

func badGetStatus(err *apiError) []byte {
	switch {
	case errors.Is(err, errEmptyGet):
		return natswire.Status(408, "Empty Request")
	case err.Number == errInvalidJSON.Number:
		return natswire.Status(408, "Malformed Request")
	}
	return natswire.Status(408, "Bad Request - "+err.Description)
}

// direct is one direct get that is being answered.
type direct struct {
	session       *Session
	stream, reply string
	get           *getRequest
	previous      uint64 // the sequence that a run sent last
}

func (d *direct) serve() error {
	serve := d.sendOne
	if d.get.Batch > 0 || d.get.isMulti() {
		serve = d.sendRun
	}
	switch err := serve(); proto.CodeOf(err) {
	case proto.CodeMessageNotFound:
		d.session.answer(d.reply, statusNoMessage, nil)
	case proto.CodeTooManyResults:
		d.session.answer(d.reply, statusTooManyResults, nil)
	case proto.CodeRateLimited:
		d.session.answer(d.reply, statusTooManyGets, nil)
	case proto.CodeBadRequest:
		d.session.answer(d.reply, badGetStatus(toAPIError(err)), nil)
	default:
		return err
	}
	return nil
}

func (d *direct) sendOne() error {
	stored, err := d.session.tenant.GetMessage(d.session.ctx, d.stream, d.get.lookup())
	if err == nil {
		d.send(stored)
	}
	return err
}

// sendRun reads a page only once the client has had room for the one before. A
// failure ends the run without the status that says it is whole.
func (d *direct) sendRun() error {
	scan, page := d.get.scan()
	messagesLeft, bytesLeft := cmp.Or(d.get.Batch, math.MaxInt), cmp.Or(d.get.MaxBytes, defaultRunBytes)
	for {
		scan.Limit, scan.MaxBytes = min(messagesLeft, math.MaxInt32), min(bytesLeft, page)
		run, err := d.session.tenant.Scan(d.session.ctx, d.stream, scan)
		if proto.CodeOf(err) == proto.CodeRateLimited && d.previous > 0 && d.session.connected.Err() == nil {
			continue // the refusal has paused, so a run that has begun goes on at the pace of the rates
		}
		if err != nil {
			return err
		}
		messagesLeft, bytesLeft = messagesLeft-len(run.Messages), bytesLeft-d.sendPage(run)
		if len(run.Messages) == 0 || run.Pending == 0 || messagesLeft <= 0 || bytesLeft <= 0 {
			return d.endRun(scan, run)
		}
		if !d.session.tenant.HasInterest(d.reply) {
			return nil
		}
		// Later pages keep the first one's ceiling, whatever has been stored since.
		scan.From, scan.FromTime, scan.UpTo, scan.UpToTime = d.previous+1, 0, run.UpTo, 0
	}
}

// scan returns the first read of a run, and the size of a page.
func (g *getRequest) scan() (scan proto.Scan, pageBytes int) {
	if g.isMulti() {
		// The fewer the pages, the less can be replaced between them.
		return proto.Scan{Filter: g.MultiLast, From: g.Seq, LastPerSubject: true, UpTo: g.UpToSeq, UpToTime: justBefore(g.UpToTime)}, proto.MaxScanBytes
	}
	return proto.Scan{Filter: subject.FilterOf(g.NextOf), From: g.Seq, FromTime: g.startTime()}, runPageBytes
}

// justBefore turns up_to_time, which leaves out a message of that very time, into
// a ceiling that takes one in.
func justBefore(t *time.Time) int64 {
	if t == nil {
		return 0
	}
	return max(clampedNanos(t)-1, 1)
}

func (d *direct) sendPage(run *proto.Run) (size int) {
	for i := range run.Messages {
		size += run.Messages[i].Message.Size()
	}
	d.session.client.Hold(size)
	for i := range run.Messages {
		stored := &run.Messages[i]
		d.session.client.Hold(-stored.Message.Size()) // sending holds it from here
		d.send(stored, d.progress(run.Pending+uint64(len(run.Messages)-1-i))...)
		d.previous = stored.Seq
	}
	return size
}

func (d *direct) progress(pending uint64) []natswire.Field {
	return []natswire.Field{
		{Name: "Nats-Num-Pending", Value: strconv.FormatUint(pending, 10)},
		{Name: jsrules.LastSequenceHeader, Value: strconv.FormatUint(d.previous, 10)},
	}
}

// endRun sends the status that follows a run's last page.
func (d *direct) endRun(scan proto.Scan, last *proto.Run) error {
	matched := d.previous > 0
	if !matched && d.get.isMulti() && d.get.Seq > 1 {
		// With matches before its start, it is the end of an earlier run.
		scan.From, scan.Limit = 0, 1
		earlier, err := d.session.tenant.Scan(d.session.ctx, d.stream, scan)
		if err != nil {
			return err
		}
		matched = len(earlier.Messages) > 0
	}
	d.session.answer(d.reply, d.endStatus(last, matched), nil)
	return nil
}

func (d *direct) endStatus(last *proto.Run, matched bool) []byte {
	fields := d.progress(last.Pending)
	switch multi := d.get.isMulti(); {
	case !matched && !multi:
		return statusNoMessage
	case !matched:
		return statusNoResults
	case multi:
		fields = append(fields, natswire.Field{Name: "Nats-UpTo-Sequence", Value: strconv.FormatUint(last.UpTo, 10)})
	}
	return natswire.Status(204, "EOB", fields...)
}

func (d *direct) send(stored *proto.Stored, more ...natswire.Field) {
	var header []byte
	// Without their subjects, the answers to multi_last could not be told apart.
	if !d.get.NoHeader || d.get.isMulti() {
		header = natswire.Amend(stored.Message.Header, append(jsrules.Whereabouts(d.stream, stored), more...)...)
	}
	d.session.answerWhenRoom(d.reply, header, stored.Message.Body)
}
