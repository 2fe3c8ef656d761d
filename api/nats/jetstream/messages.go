package jetstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// getRequest asks for one message, in either of the two APIs for that.
type getRequest struct {
	Seq      uint64 `json:"seq"`
	LastOf   string `json:"last_by_subj"`
	NextOf   string `json:"next_by_subj"`
	NoHeader bool   `json:"no_hdr"`
	unbuiltGetFields
}

// unbuiltGetFields is for refuseUnbuilt.
type unbuiltGetFields struct {
	Batch     any `json:"batch" feature:"batched gets"`
	MaxBytes  any `json:"max_bytes" feature:"batched gets"`
	MultiLast any `json:"multi_last" feature:"batched gets"`
	UpToSeq   any `json:"up_to_seq" feature:"batched gets"`
	UpToTime  any `json:"up_to_time" feature:"batched gets"`
	StartTime any `json:"start_time" feature:"gets by time"`
}

var errEmptyGet = errBadRequest.saying("a get needs seq, last_by_subj or next_by_subj")

// parseGet reads a get. A direct one may name lastOf in its subject instead.
func parseGet(body []byte, lastOf string) (*getRequest, error) {
	var in getRequest
	if err := cmp.Or(decode(body, &in), refuseUnbuilt(in.unbuiltGetFields)); err != nil {
		return nil, err
	}
	if lastOf != "" && in.LastOf != "" {
		return nil, errBadRequest.saying("last_by_subj is given twice")
	}
	in.LastOf = cmp.Or(in.LastOf, lastOf)
	switch positioned := in.Seq != 0 || in.NextOf != ""; {
	case in.LastOf == "" && !positioned:
		return nil, errEmptyGet
	case in.LastOf != "" && positioned:
		return nil, errBadRequest.saying("last_by_subj cannot be combined with seq or next_by_subj")
	}
	return &in, cmp.Or(checkFilter("last_by_subj", in.LastOf), checkFilter("next_by_subj", in.NextOf))
}

func (g *getRequest) lookup() proto.Lookup {
	return proto.Lookup{Seq: g.Seq, LastOf: g.LastOf, NextOf: g.NextOf}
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

func (s *Service) getMessage(ctx context.Context, req request) (response, error) {
	get, err := parseGet(req.body, "")
	if err != nil {
		return nil, err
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

func (s *Service) deleteMessage(ctx context.Context, req request) (response, error) {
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

// directGet serves "<stream>" or "<stream>.<subject>", without blocking. The
// answer is the message itself, or a status.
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
		switch stored, err := s.tenant.GetMessage(s.ctx, stream, get.lookup()); {
		case proto.CodeOf(err) == proto.CodeMessageNotFound:
			s.answer(reply, natswire.Status(404, "Message Not Found"), nil)
		case err != nil:
			unserved(s.client, requested, reply, err)
		case get.NoHeader:
			s.answerWhenRoom(reply, nil, stored.Message.Body)
		default:
			s.answerWhenRoom(reply, directHeader(stream, stored), stored.Message.Body)
		}
	})
	if !accepted {
		s.answer(reply, natswire.Status(429, "Too Many Requests"), nil)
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

func directHeader(stream string, stored *proto.Stored) []byte {
	return natswire.Amend(stored.Message.Header,
		natswire.Field{Name: "Nats-Stream", Value: stream},
		natswire.Field{Name: "Nats-Subject", Value: stored.Message.Subject},
		natswire.Field{Name: "Nats-Sequence", Value: strconv.FormatUint(stored.Seq, 10)},
		natswire.Field{Name: "Nats-Time-Stamp", Value: timestamp(stored.Time).Format(time.RFC3339Nano)},
	)
}
