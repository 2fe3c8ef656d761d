package jetstream

import (
	"bufio"
	"cmp"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/api/nats/advisory"
	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
	"github.com/flotillamq/flotilla/proto/subject"
)

const (
	backupResponse = "stream_snapshot"

	minChunkBytes     = 1 << 10
	defaultChunkBytes = 128 << 10
	maxChunkBytes     = 1 << 20
	// maxWindowBytes may be sent and not yet acknowledged.
	maxWindowBytes = 8 << 20
)

var statusBackupDone = natswire.Status(204, "")

type backupRequest struct {
	DeliverSubject string `json:"deliver_subject"`
	NoConsumers    bool   `json:"no_consumers"`
	ChunkSize      int    `json:"chunk_size"`
	WindowSize     int    `json:"window_size"`
	// Check asks for nothing more: every message that is read has its checksum checked.
	Check bool `json:"jsck"`
}

type backupOpened struct {
	envelope
	Config streamConfig `json:"config"`
	State  streamState  `json:"state"`
}

// backup sends a stream's archive in chunks, each of which the client acknowledges.
type backup struct {
	backupRequest
	session    *Session
	stream     string
	ackSubject string
	listening  chan struct{} // gets a token once the client has subscribed
	credit     chan struct{} // holds a token for each chunk that may be sent
}

func (s *Session) openBackup(stream string, m *proto.CoreMessage) error {
	b := &backup{session: s, stream: stream, ackSubject: transferSubject("ACK", stream), listening: make(chan struct{}, 1)}
	if err := decode(m.Body, &b.backupRequest); err != nil {
		return err
	}
	if !subject.Valid(b.DeliverSubject) {
		return errDeliverSubject
	}
	if !s.client.TakesHeaders() {
		return errBadRequest.saying("a backup needs a connection with headers, or its failure would look like its end")
	}
	b.ChunkSize = min(max(cmp.Or(b.ChunkSize, defaultChunkBytes), minChunkBytes), maxChunkBytes)
	window := min(max(cmp.Or(b.WindowSize, maxWindowBytes), b.ChunkSize), maxWindowBytes)
	b.credit = make(chan struct{}, window/b.ChunkSize)
	for range cap(b.credit) {
		b.credit <- struct{}{}
	}
	if s.client.Subscribes(b.DeliverSubject) {
		wake.Poke(b.listening)
	}
	reply := m.Reply
	return s.startTransfer(m, b.ackSubject, b, func() { b.run(reply) })
}

func (b *backup) receive(*proto.CoreMessage) bool {
	wake.Poke(b.credit)
	return true
}

// subscribed looks for the very subject. Clients subscribe only after the answer,
// and until then a wildcard for their other requests would swallow the chunks.
func (b *backup) subscribed(pattern string) {
	if pattern == b.DeliverSubject {
		wake.Poke(b.listening)
	}
}

func (b *backup) run(reply string) {
	s := b.session
	opened, err := b.describe()
	s.answerWhenRoom(reply, nil, s.encode(backupResponse, opened, err))
	if err != nil {
		return
	}
	s.adviseOfTransfer(advisory.SnapshotBegun, b.stream, advisory.Fields{"state": opened.State})
	start := time.Now()
	failure := toAPIError(b.send())
	status, outcome := statusBackupDone, spanSince(start)
	if failure != nil {
		status, outcome["error"] = natswire.Status(failure.Status, "snapshot failed: "+failure.Description), failure.Description
	}
	s.answer(b.DeliverSubject, status, nil)
	s.adviseOfTransfer(advisory.SnapshotComplete, b.stream, outcome)
}

func (b *backup) describe() (*backupOpened, error) {
	info, err := b.session.tenant.StreamInfo(b.session.connected, b.stream, proto.InfoOptions{})
	if err != nil {
		return nil, err
	}
	if b.NoConsumers && info.State.Consumers > 0 {
		return nil, unsupported("no_consumers (a backup without the stream's consumers)")
	}
	described := b.session.describeStream(info)
	return &backupOpened{Config: described.Config, State: described.State}, nil
}

func (b *backup) send() error {
	s := b.session
	if _, err := fromClient(s.connected, b.listening); err != nil {
		return err
	}
	chunks := bufio.NewWriterSize(b, b.ChunkSize)
	if err := s.tenant.Backup(s.connected, b.stream, chunks); err != nil {
		return err
	}
	return chunks.Flush()
}

// Write sends p as fast as the client acknowledges and reads it.
func (b *backup) Write(p []byte) (sent int, err error) {
	for chunk := range slices.Chunk(p, b.ChunkSize) {
		if err := b.sendChunk(chunk); err != nil {
			return sent, err
		}
		sent += len(chunk)
	}
	return sent, nil
}

func (b *backup) sendChunk(chunk []byte) error {
	s := b.session
	if _, err := fromClient(s.connected, b.credit); err != nil {
		return err
	}
	for room := s.client.Congested(); room != nil; room = s.client.Congested() {
		if _, err := fromClient(s.connected, room); err != nil {
			return err
		}
	}
	if !s.tenant.Broadcast(&proto.CoreMessage{Subject: b.DeliverSubject, Reply: b.ackSubject, Body: chunk}) {
		return errBadRequest.saying("nobody listens on the deliver subject")
	}
	return nil
}
