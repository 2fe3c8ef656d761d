package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Whatever decodes must apply without a panic, and leave a map that a snapshot keeps.
func FuzzEntry(f *testing.F) {
	const orders = 4
	for _, e := range []Entry{
		{}, create("t", "s", "s.>"), update("t", "orders", "x"), drop("t", "orders"), put(orders, "c", "d"), scale(1, 0, "a.2"),
		{DeleteConsumer: &DeleteConsumer{Stream: orders, Name: "billing"}}, reassign(orders, 0, "c.2"), settle(orders, 0),
		renew(orders, "a.1", "a.2"), recoverStream(orders, 0, "a.2"), supersede("d.1", "a", "a"), announce("a", 2), upgrade(2),
		{RemovePeer: &RemovePeer{Node: "c"}}, {SetDraining: &SetDraining{Node: "c", Draining: true}},
		declare(proto.QueueSpec{Name: "a.b", DeadLetter: "dead"}, 1), declare(proto.QueueSpec{Name: "q", QueueConfig: proto.QueueConfig{Partitions: 2}}, 0),
		exchange("t", "E", proto.Direct), dropExchange("t", "E"), bind("t", "e", "q", "A.#"), unbind("t", "e", "q", "K"),
		declareLeased("q", 0, 1), {ReviseQueue: &ReviseQueue{Stream: orders, Revision: orders + 1, Config: config("orders")}},
		addTenant("u", 2, 2), {DeleteTenant: &DeleteTenant{Name: "t"}}, addKey("t", 3), revokeKey("t", 1),
	} {
		f.Add(e.Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := DecodeEntry(data)
		if err != nil {
			return
		}
		s := threePeers()
		mustApply(t, s, create("t", "orders", "orders.>"))
		mustApply(t, s, put(orders, "billing", ""))
		mustApply(t, s, exchange("t", "e", proto.Topic))
		mustApply(t, s, bind("t", "e", "q", "k"))
		mustApply(t, s, addTenant("t", 1, 1))
		before, usage := image(s), s.usage
		if s.Apply(s.Applied()+1, e).Err != nil && (!bytes.Equal(image(s), before) || s.usage != usage) {
			t.Fatal("a refusal changed the map")
		}
		restored, err := Restore(s.Snapshot().Encode())
		if err != nil || !bytes.Equal(image(restored), image(s)) || restored.usage != s.usage {
			t.Fatalf("the snapshot does not keep the map: %v", err)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	packed := pack([]byte(version1))
	f.Add(packed[:len(packed)-checksumSize], false)
	for _, text := range []string{version1, `{"streams":[null]}`, `{"streams":[{"consumers":{"c":null}}]}`, `{"exchanges":{"t":[null]}}`, `{"tenants":[null]}`} {
		f.Add([]byte(text), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, isText bool) {
		encoded := binary.LittleEndian.AppendUint32(bytes.Clone(data), vfs.Checksum(0, data))
		if isText {
			encoded = pack(data)
		}
		s, err := Restore(encoded)
		if err == nil {
			_, err = Restore(s.Snapshot().Encode())
		} else if errors.Is(err, vfs.ErrDamaged) || errors.Is(err, proto.ErrNewerFormat) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
