package founding

import (
	"errors"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

var someCharter = &Charter{Cluster: "c", Founders: []Founder{{Member: "a.1", Name: "a"}}}

func FuzzRecord(f *testing.F) {
	f.Add(proto.Encode(&record{Member: "a.1", Promised: ballot{1, "a"}, Accepted: someCharter, Committed: someCharter}))
	f.Add([]byte{0xa1})
	f.Fuzz(func(t *testing.T, payload []byte) {
		w := newWorld(t, "a", 1)
		n := w.nodes["a"]
		w.check(recordFormat.Write(n.config.FS, n.path, payload))
		if _, err := Open(n.config); !errors.Is(err, vfs.ErrDamaged) && !errors.Is(err, proto.ErrNewerFormat) {
			w.check(err)
		}
	})
}

// The bytes are both another node's request, and its answer to every call.
func FuzzMessages(f *testing.F) {
	f.Add(proto.Encode(&request{Ballot: ballot{1, "b"}, Charter: someCharter}))
	f.Add(proto.Encode(&status{Record: record{Member: "b.1", Promised: ballot{1, "a"}, Accepted: someCharter}, Name: "b", Expect: 2}))
	f.Fuzz(func(t *testing.T, message []byte) {
		w := newWorld(t, "ab", 2)
		w.deliver = func(proto.NodeID, request, func() ([]byte, error)) ([]byte, error) { return message, nil }
		_, _ = w.nodes["a"].Answer(message)
		if charter, err := w.nodes["a"].Try(t.Context()); charter == nil && err == nil {
			t.Fatal("neither a charter nor a reason")
		}
		w.powerCut("a")
	})
}
