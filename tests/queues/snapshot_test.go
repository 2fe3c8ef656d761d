package queues

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/tests/harness"
)

// snapshotter speaks JetStream's backup API, as "nats stream backup" and "restore" do.
type snapshotter struct {
	t    *testing.T
	conn *nats.Conn
}

// snapshotReply has what matters of every reply in that API.
type snapshotReply struct {
	Config         json.RawMessage
	DeliverSubject string `json:"deliver_subject"`
	Error          struct{ Description string }
}

func (s snapshotter) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s snapshotter) ask(subject, body string) (reply snapshotReply) {
	s.t.Helper()
	m, err := s.conn.Request(subject, []byte(body), harness.Patience)
	if s.must(err); len(m.Data) > 0 {
		s.must(json.Unmarshal(m.Data, &reply))
	}
	return reply
}

func (s snapshotter) backUp(stream string) (config, archive string) {
	s.t.Helper()
	chunks, err := s.conn.SubscribeSync(nats.NewInbox())
	s.must(err)
	opened := s.ask("$JS.API.STREAM.SNAPSHOT."+stream, fmt.Sprintf(`{"deliver_subject":%q}`, chunks.Subject))
	for {
		chunk, err := chunks.NextMsg(harness.Patience)
		if s.must(err); len(chunk.Data) == 0 {
			return string(opened.Config), archive
		}
		archive += string(chunk.Data)
	}
}

// restore returns why it was refused, if it was.
func (s snapshotter) restore(stream, config, archive string) string {
	s.t.Helper()
	opened := s.ask("$JS.API.STREAM.RESTORE."+stream, `{"config":`+config+"}")
	if opened.DeliverSubject == "" {
		return opened.Error.Description
	}
	s.ask(opened.DeliverSubject, archive)
	return s.ask(opened.DeliverSubject, "").Error.Description
}

func TestAQueueComesBackFromANATSSnapshotUnderItsOwnName(t *testing.T) {
	t.Parallel()
	for kind, config := range map[string]admin.QueueConfig{
		"one that keeps no ids": {Durable: true, DeadLetterQueue: "dead", Capacity: 9},
		"one whose ids outlast its entries": {
			Partitions: 2, MaxAge: admin.Duration(time.Hour), ExactlyOnce: true, DedupWindow: admin.Duration(2 * time.Hour),
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s, ctx, name := snapshotter{t, cluster.Connect()}, t.Context(), uniqueName(t)
			api, err := admin.New(admin.Config{Servers: []string{cluster.Nodes[0].HTTPAddr}})
			s.must(err)
			defer api.Close()
			config.Name = name
			before, err := api.DeclareQueue(ctx, config)
			s.must(err)
			_, err = api.SendToQueue(ctx, name, []byte("kept"), admin.SendOptions{})
			s.must(err)

			settings, archive := s.backUp(name)
			s.must(api.DeleteQueue(ctx, name))
			if refusal := s.restore(name+"2", strings.ReplaceAll(settings, name, name+"2"), archive); !strings.Contains(refusal, "not a backup of stream") {
				t.Errorf("under another name: %q", refusal)
			}
			if refusal := s.restore(name, settings, archive) + s.ask("$JS.API.STREAM.UPDATE."+name, settings).Error.Description; refusal != "" {
				t.Fatal(refusal)
			}
			after, err := api.Queue(ctx, name)
			if s.must(err); after.Config != before.Config || after.Messages != 1 {
				t.Errorf("%+v came back as %+v", before.Config, after)
			}
		})
	}
}
