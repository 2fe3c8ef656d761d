package jetstream

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// request is a call of the JSON API. The names come from its subject.
type request struct {
	stream, consumer, filter string
	body                     []byte
}

// endpoint is one subject of the JSON API.
type endpoint struct {
	path               string // after "$JS.API."
	minNames, maxNames int    // of stream, consumer and filter, which follow the path
	responseType       string
	serve              func(*Session, context.Context, request) (response, error)
}

var endpoints = []endpoint{
	{"INFO", 0, 0, "account_info", (*Session).accountInfo},
	{"STREAM.CREATE", 1, 1, "stream_create", (*Session).createStream},
	{"STREAM.UPDATE", 1, 1, "stream_update", (*Session).updateStream},
	{"STREAM.DELETE", 1, 1, "stream_delete", (*Session).deleteStream},
	{"STREAM.INFO", 1, 1, "stream_info", (*Session).streamInfo},
	{"STREAM.PURGE", 1, 1, "stream_purge", (*Session).purgeStream},
	{"STREAM.NAMES", 0, 0, "stream_names", (*Session).streamNames},
	{"STREAM.LIST", 0, 0, "stream_list", (*Session).listStreams},
	{"STREAM.MSG.GET", 1, 1, "stream_msg_get", (*Session).getMessage},
	{"STREAM.MSG.DELETE", 1, 1, "stream_msg_delete", (*Session).deleteMessage},
	{"CONSUMER.CREATE", 1, 3, "consumer_create", (*Session).createConsumer},
	{"CONSUMER.DURABLE.CREATE", 2, 2, "consumer_create", (*Session).createDurable},
	{"CONSUMER.INFO", 2, 2, "consumer_info", (*Session).consumerInfo},
	{"CONSUMER.DELETE", 2, 2, "consumer_delete", (*Session).deleteConsumer},
	{"CONSUMER.PAUSE", 2, 2, "consumer_pause", (*Session).pauseConsumer},
	{"CONSUMER.UNPIN", 2, 2, "consumer_unpin", (*Session).unpinConsumer},
	{"CONSUMER.NAMES", 1, 1, "consumer_names", (*Session).consumerNames},
	{"CONSUMER.LIST", 1, 1, "consumer_list", (*Session).listConsumers},
	{"STREAM.LEADER.STEPDOWN", 1, 1, "stream_leader_stepdown", (*Session).stepDownStream},
	{"CONSUMER.LEADER.STEPDOWN", 2, 2, "consumer_leader_stepdown", (*Session).stepDownConsumer},
	{"META.LEADER.STEPDOWN", 0, 0, "meta_leader_stepdown", (*Session).stepDownMeta},
	{"STREAM.PEER.REMOVE", 1, 1, "stream_remove_peer", (*Session).removePeer},
	{"SERVER.REMOVE", 0, 0, "meta_server_remove", (*Session).removeServer},
}

// findEndpoint returns nil for a subject that is not served.
func findEndpoint(path string) (*endpoint, request) {
	for i := range endpoints {
		e := &endpoints[i]
		rest, ok := strings.CutPrefix(path, e.path)
		if !ok || rest != "" && rest[0] != '.' {
			continue
		}
		var names [3]string
		count := copy(names[:], strings.SplitN(rest, ".", len(names)+1)[1:])
		if count >= e.minNames && count <= e.maxNames {
			return e, request{stream: names[0], consumer: names[1], filter: names[2]}
		}
	}
	return nil, request{}
}

// response is any struct that embeds an envelope.
type response interface{ setType(name string) }

type envelope struct {
	Type  string    `json:"type"`
	Error *apiError `json:"error,omitempty"`
}

func (e *envelope) setType(name string) { e.Type = "io.nats.jetstream.api.v1." + name + "_response" }

type successResponse struct {
	envelope
	Success bool `json:"success"`
}

// paging places a page in a list.
type paging struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

// The sizes of pages.
const (
	namesPerPage = 1024
	infosPerPage = 256
)

// request serves a call of the JSON API, without blocking.
func (s *Session) request(path string, m *proto.CoreMessage) {
	subject, reply := m.Subject, m.Reply
	e, req := findEndpoint(path)
	if e == nil {
		s.answer(reply, nil, s.encode("system", nil, unsupported("%s", m.Subject)))
		return
	}
	if requiredLevel(m.Header) > e.level() {
		s.answer(reply, nil, s.encode(e.responseType, nil, errAPILevel))
		return
	}
	req.body = bytes.Clone(m.Body)
	accepted := s.spawn(m, func() {
		result, err := e.serve(s, s.ctx, req)
		answer := s.encode(e.responseType, result, err)
		s.answerWhenRoom(reply, nil, answer)
		s.audit(subject, req.body, result, answer)
	})
	if !accepted {
		s.answer(reply, nil, s.encode(e.responseType, nil, errTooManyRequests))
	}
}

// refuseDomain answers a request for a JetStream domain's API, unless a client serves it.
func (s *Session) refuseDomain(m *proto.CoreMessage) (answered bool) {
	domain, path, _ := strings.Cut(strings.TrimPrefix(m.Subject, ownPrefix), ".")
	if m.Reply == "" || !strings.HasPrefix(path, "API.") || s.tenant.HasInterest(m.Subject) {
		return false
	}
	s.answer(m.Reply, nil, s.encode("system", nil, unsupported("the JetStream domain %q", domain)))
	return true
}

// encode returns the JSON of an answer, and counts it.
func (s *Session) encode(responseType string, result response, err error) []byte {
	s.account.calls.add(err != nil)
	s.account.service.calls.add(err != nil)
	if err != nil {
		if kind, code := limitErrors[responseType], proto.CodeOf(err); kind != nil && (code == proto.CodeLimit || code == proto.CodeOverQuota) {
			err = kind.saying("%s", proto.AsError(err).Message)
		}
		result = &envelope{Error: toAPIError(err)}
	}
	result.setType(responseType)
	return marshal(result)
}

// marshal leaves "<" and ">" alone: subjects are full of them, and people read these.
func marshal(v any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // no value of a response's types is beyond JSON
	}
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

func needsHigherLevel(header []byte) bool { return requiredLevel(header) > APILevel }

// requiredLevel is beyond any level if it cannot be read.
func requiredLevel(header []byte) int {
	for name, value := range natswire.Fields(header) {
		if string(name) == "Nats-Required-Api-Level" {
			if level, err := strconv.Atoi(string(value)); err == nil {
				return level
			}
			return math.MaxInt
		}
	}
	return 0
}

// level is the highest that a call may require. Of a stream's settings, level 3
// adds only allow_batched, which is kept.
func (e *endpoint) level() int {
	if e.path == "STREAM.CREATE" || e.path == "STREAM.UPDATE" {
		return max(APILevel, 3)
	}
	return APILevel
}
