package jetstream

import (
	"bytes"
	"encoding/json"
	"io"
	"time"

	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/proto"
)

const restoreResponse = "stream_restore"

type restoreOpened struct {
	envelope
	DeliverSubject string `json:"deliver_subject"`
}

// chunk is a piece of an archive, or without data the end of it.
type chunk struct {
	data  []byte
	reply string
}

// restore takes an archive in chunks, and answers each when the engine turns to it.
type restore struct {
	session *Session
	config  proto.StreamConfig
	subject string
	chunks  chan chunk    // unbuffered, so that a client which runs ahead is held up
	done    chan struct{} // closes when no more chunks are taken

	// The rest is run's alone.
	unread   []byte
	received int
	last     *chunk // the end, once it has come
	broken   error  // why the end will not come
}

func (s *Session) openRestore(stream string, m *proto.CoreMessage) error {
	var in struct {
		Config streamConfig    `json:"config"`
		State  json.RawMessage `json:"state"` // the archive has its own
	}
	if err := decode(m.Body, &in); err != nil {
		return err
	}
	config, err := in.Config.parse(stream, s.clusterName)
	if err != nil {
		return err
	}
	if a := s.tenant.Stream(stream); a != nil && !a.Config.Restoring() {
		return errRestoreExists
	}
	r := &restore{
		session: s, config: config, subject: transferSubject("RESTORE", stream),
		chunks: make(chan chunk), done: make(chan struct{}),
	}
	reply := m.Reply
	return s.startTransfer(m, r.subject, r, func() { r.run(reply) })
}

func (r *restore) subscribed(string) {}

func (r *restore) receive(m *proto.CoreMessage) bool {
	select {
	case r.chunks <- chunk{bytes.Clone(m.Body), m.Reply}:
		return true
	case <-r.done:
	case <-r.session.ctx.Done():
	}
	return false
}

func (r *restore) run(reply string) {
	s := r.session
	s.answer(reply, nil, s.encode(restoreResponse, &restoreOpened{DeliverSubject: r.subject}, nil))
	s.adviseOfTransfer(advisory.RestoreBegun, r.config.Name, advisory.Fields{})
	start := time.Now()
	result, err := r.apply()
	outcome := spanSince(start)
	outcome["bytes"] = r.received
	defer s.adviseOfTransfer(advisory.RestoreComplete, r.config.Name, outcome)
	if r.last == nil && r.broken == nil {
		// The engine gave up early, and the client hears of it with its next chunk.
		if next, err := fromClient(s.connected, r.chunks); err == nil {
			r.last = &next
		}
		close(r.done)
	}
	if r.last != nil {
		s.answerWhenRoom(r.last.reply, nil, s.encode("stream_create", result, err))
	}
}

// apply goes on if the client leaves after the last chunk.
func (r *restore) apply() (response, error) {
	ctx, tenant, name := r.session.ctx, r.session.tenant, r.config.Name
	_, err := tenant.Restore(ctx, r, proto.RestoreOptions{Replicas: r.config.Replicas, Only: name})
	switch code := proto.CodeOf(err); {
	case code == proto.CodeStreamExists:
		return nil, errRestoreExists
	case code == proto.CodeOverQuota: // it may be that of storage, which the number for too many streams would hide
		return nil, toAPIError(err)
	case err != nil:
		return nil, err
	}
	info, err := tenant.StreamInfo(ctx, name, proto.InfoOptions{})
	if err == nil {
		if r.config.Queue = info.Config.Queue; !info.Config.Equal(&r.config) {
			info, err = tenant.UpdateStream(ctx, r.config)
		}
	}
	if err != nil {
		return nil, toAPIError(err).saying("the stream is restored, but may have the archive's configuration: %v", err)
	}
	return &streamResponse{streamInfo: r.session.describeStream(info)}, nil
}

// Read gives the engine the archive.
func (r *restore) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.last == nil && r.broken == nil {
		r.takeChunk()
	}
	switch {
	case r.broken != nil:
		return 0, r.broken
	case r.last != nil:
		return 0, io.EOF
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *restore) takeChunk() {
	next, err := fromClient(r.session.connected, r.chunks)
	switch {
	case err != nil:
		r.broken = err
		close(r.done)
	case len(next.data) == 0:
		r.last = &next
		close(r.done)
	default:
		r.unread = next.data
		r.received += len(next.data)
		r.session.answer(next.reply, nil, nil)
	}
}
