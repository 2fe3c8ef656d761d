package remote

import (
	"bufio"
	"context"
	"io"
	"net"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Backup is a stream as of one log index, on its way from a replica.
type Backup struct {
	// Config is the stream's at that index.
	Config proto.StreamConfig

	stream string
	conn   net.Conn
	in     *bufio.Reader
	stop   func() bool
}

// Backup starts a transfer that holds every write acknowledged before the call,
// and the assignment of at least that revision. It lasts until ctx ends, or Close.
func (s *Stream) Backup(ctx context.Context, minRevision uint64) (*Backup, error) {
	answer, err := s.Query(ctx, wire.Query{Info: &proto.InfoOptions{}, MinRevision: minRevision})
	if err != nil {
		return nil, err
	}
	request := archive.Request{Stream: s.id, Index: answer.Index}
	var refusal error = s.silent()
	for i, node := range sources(answer.Stream.Group) {
		if i == 1 {
			// Followers learn of a commit only from the next entry. If there can be
			// none, they refuse in their turn.
			_, _ = s.Query(ctx, wire.Query{})
		}
		b, err := s.backupFrom(ctx, node, request)
		if err == nil {
			return b, nil
		}
		if i == 0 {
			refusal = err
		}
	}
	return nil, refusal
}

// sources returns the leader, and then the followers that could stand in for it.
func sources(group proto.GroupInfo) (nodes []proto.NodeID) {
	for _, r := range group.Replicas {
		if r.Leader {
			nodes = append([]proto.NodeID{r.Node}, nodes...)
		} else if r.Online {
			nodes = append(nodes, r.Node)
		}
	}
	return nodes
}

func (s *Stream) backupFrom(ctx context.Context, node proto.NodeID, request archive.Request) (*Backup, error) {
	b := &Backup{stream: s.name}
	conn, err := s.client.mesh.Dial(ctx, node, archive.TransferService)
	if err != nil {
		return nil, b.broken(err)
	}
	b.conn, b.in, b.stop = conn, bufio.NewReader(conn), context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := b.begin(request); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Backup) begin(request archive.Request) error {
	if err := archive.Send(b.conn, request); err != nil {
		return b.broken(err)
	}
	reply, err := b.receive()
	if err != nil {
		return err
	}
	if reply.Config == nil {
		return b.misfit()
	}
	b.Config = *reply.Config
	return nil
}

// Next returns the stream's next part, or io.EOF after the last.
func (b *Backup) Next() (*proto.Part, error) {
	switch reply, err := b.receive(); {
	case err != nil:
		return nil, err
	case reply.Done:
		return nil, io.EOF
	case reply.Part == nil:
		return nil, b.misfit()
	default:
		return reply.Part, nil
	}
}

// Close ends the transfer, and so frees the replica's files.
func (b *Backup) Close() {
	b.stop()
	_ = b.conn.Close() // only Done says that all has arrived
}

func (b *Backup) receive() (archive.Reply, error) {
	reply, err := archive.Receive[archive.Reply](b.in)
	switch {
	case err != nil:
		return reply, b.broken(err)
	case reply.Err != nil:
		return reply, proto.Errorf(reply.Err.Code, "cannot back up stream %q: %v", b.stream, reply.Err)
	}
	return reply, nil
}

func (b *Backup) broken(cause error) error {
	return proto.Errorf(proto.CodeUnavailable, "cannot back up stream %q: the transfer from its replica failed: %v", b.stream, cause)
}

func (b *Backup) misfit() error {
	return proto.Errorf(proto.CodeInternal, "cannot back up stream %q: its replica gave an answer that does not fit", b.stream)
}
