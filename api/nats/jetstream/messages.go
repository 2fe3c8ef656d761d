package jetstream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// getRequest asks for messages, in either of the two APIs for that.
type getRequest struct {
	Seq       uint64     `json:"seq"`
	LastOf    string     `json:"last_by_subj"`
	NextOf    string     `json:"next_by_subj"`
	StartTime *time.Time `json:"start_time"`
	NoHeader  bool       `json:"no_hdr"`

	// These are for direct gets, which can have many answers.
	Batch     int        `json:"batch"`
	MaxBytes  int        `json:"max_bytes"`
	MultiLast []string   `json:"multi_last"`
	UpToSeq   uint64     `json:"up_to_seq"`
	UpToTime  *time.Time `json:"up_to_time"`
}

var errEmptyGet = errBadRequest.saying("a get needs seq, start_time, last_by_subj or next_by_subj")

// parseGet reads a get. A direct one may name lastOf in its subject instead.
func parseGet(body []byte, lastOf string) (*getRequest, error) {
	var in getRequest
	if err := decode(body, &in); err != nil {
		return nil, err
	}
	if lastOf != "" && (in.LastOf != "" || in.UpToSeq != 0 || in.UpToTime != nil) {
		return nil, errBadRequest.saying("a get that names a subject takes no last_by_subj, up_to_seq or up_to_time")
	}
	in.LastOf = cmp.Or(in.LastOf, lastOf)
	return &in, cmp.Or(in.checkCombination(), in.checkFilters())
}

func (g *getRequest) checkCombination() error {
	switch positioned := g.Seq != 0 || g.StartTime != nil || g.NextOf != "" || g.isMulti(); {
	case g.LastOf == "" && !positioned:
		return errEmptyGet
	case g.LastOf != "" && (positioned || g.Batch != 0):
		return errBadRequest.saying("last_by_subj cannot be combined with seq, start_time, next_by_subj, multi_last or batch")
	case g.Seq != 0 && g.StartTime != nil:
		return errBadRequest.saying("seq cannot be combined with start_time")
	case g.NextOf != "" && g.isMulti():
		return errBadRequest.saying("next_by_subj cannot be combined with multi_last")
	case g.UpToSeq != 0 && g.UpToTime != nil:
		return errBadRequest.saying("up_to_seq cannot be combined with up_to_time")
	case g.Batch < 0 || g.MaxBytes < 0:
		return errBadRequest.saying("batch and max_bytes cannot be negative")
	}
	return nil
}

func (g *getRequest) checkFilters() error {
	if len(g.MultiLast) > proto.MaxScanSubjects || slices.Contains(g.MultiLast, "") {
		return errBadRequest.saying("multi_last takes up to %d subjects, and no empty one", proto.MaxScanSubjects)
	}
	err := cmp.Or(checkFilter("last_by_subj", g.LastOf), checkFilter("next_by_subj", g.NextOf))
	for _, pattern := range g.MultiLast {
		err = cmp.Or(err, checkFilter("multi_last", pattern))
	}
	return err
}

func (g *getRequest) isMulti() bool { return len(g.MultiLast) > 0 }

// startTime is zero only if there is none.
func (g *getRequest) startTime() int64 {
	if g.StartTime == nil {
		return 0
	}
	return max(clampedNanos(g.StartTime), 1)
}

func (g *getRequest) lookup() proto.Lookup {
	return proto.Lookup{Seq: g.Seq, LastOf: g.LastOf, NextOf: g.NextOf, Time: g.startTime()}
}

type messageResponse struct {
	envelope
	Message storedMessage `json:"message"`
}

type storedMessage struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Header  []byte    `json:"hdrs,omitempty"`
	Body    []byte    `json:"data,omitempty"`
	Time    time.Time `json:"time"`
}

func (s *scope) getMessage(ctx context.Context, req request) (response, error) {
	get, err := parseGet(req.body, "")
	if err != nil {
		return nil, err
	}
	if get.Batch != 0 || get.MaxBytes != 0 || get.isMulti() {
		return nil, errBadRequest.saying("batch, max_bytes and multi_last are only for direct gets")
	}
	stored, err := s.tenant.GetMessage(ctx, req.stream, get.lookup())
	if err != nil {
		return nil, err
	}
	out := storedMessage{Subject: stored.Message.Subject, Seq: stored.Seq, Body: stored.Message.Body, Time: timestamp(stored.Time)}
	if !get.NoHeader {
		out.Header = stored.Message.Header
	}
	return &messageResponse{Message: out}, nil
}

func (s *scope) deleteMessage(ctx context.Context, req request) (response, error) {
	var in struct {
		Seq     uint64 `json:"seq"`
		NoErase bool   `json:"no_erase"`
	}
	if err := decode(req.body, &in); err != nil {
		return nil, err
	}
	if in.Seq == 0 {
		return nil, errBadRequest.saying("a delete needs seq")
	}
	err := s.tenant.RemoveMessage(ctx, req.stream, proto.Remove{Seq: in.Seq, Erase: !in.NoErase})
	if proto.CodeOf(err) == proto.CodeMessageNotFound {
		return nil, errNothingToDelete.saying("sequence %d not found", in.Seq)
	}
	return &successResponse{Success: true}, err
}
