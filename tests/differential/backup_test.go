package differential

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestBackupAndRestore(t *testing.T) {
	compare(t, func(s *side) {
		s.stream("~", "")
		s.fill("a b c")
		noise := make([]byte, 3000) // for several chunks, however it is compressed
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		s.publish("~.noise", hex.EncodeToString(noise))
		s.api("STREAM.MSG.DELETE.~", `{"seq":2}`)
		s.consumer("c", explicit)
		s.answer("+ACK", s.fetch("c", 1)...)
		s.consumerInfo("c")
		s.api("STREAM.SNAPSHOT.~", `{"deliver_subject":"not valid"}`)

		in := s.subscribe(s.conn, "the end of the backup", "~chunks", "")
		events := s.listen("$JS.EVENT.ADVISORY.STREAM.*.~")
		opened := s.ask(s.conn, "$JS.API.STREAM.SNAPSHOT.~", `{"deliver_subject":"~chunks","chunk_size":1024}`)
		s.need(s.note("STREAM.SNAPSHOT.~", opened))
		chunks := in.archive()
		events.eventOf("SNAPSHOT_CREATE")
		events.eventOf("SNAPSHOT_COMPLETE")

		var backup struct{ Config, State json.RawMessage }
		s.check(json.Unmarshal(opened.(json.RawMessage), &backup))
		request := fmt.Sprintf(`{"config":%s,"state":%s}`, backup.Config, backup.State)
		s.note("restore over the stream", s.ask(s.conn, "$JS.API.STREAM.RESTORE.~", request))
		s.api("STREAM.DELETE.~", "")
		s.read("STREAM.INFO.~", "")
		s.restore(request, chunks)
		events.eventOf("RESTORE_CREATE")
		events.eventOf("RESTORE_COMPLETE")
		s.contents("~")
		s.drain("c")
	})
}

// archive acknowledges a backup's chunks, and records its end.
func (in *inbox) archive() (chunks [][]byte) {
	for {
		m := in.next()
		if len(m.Data) == 0 {
			in.side.note(in.step, show(m))
			return chunks
		}
		chunks = append(chunks, m.Data)
		if m.Reply != "" {
			in.side.send(m.Reply, "")
		}
	}
}

func (s *side) restore(request string, chunks [][]byte) {
	opened := s.ask(s.conn, "$JS.API.STREAM.RESTORE.~", request)
	to := flatten(opened).text("deliver_subject")
	s.alias(to, "<restore subject>")
	s.need(s.note("STREAM.RESTORE.~", opened))
	s.settle()
	for _, chunk := range chunks {
		_, err := s.conn.Request(to, chunk, *patience)
		s.check(err)
	}
	s.note("the end of the restore", flatten(s.ask(s.conn, to, "")).only("type", "error", "config", "state.messages", "state.last_seq"))
	s.awaitField("CONSUMER.INFO.~.c", "name", `"c"`)
	s.settle()
}
