package differential

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// entry is what both of nats.go's APIs tell of a key.
type entry[Op fmt.Stringer] interface {
	Key() string
	Value() []byte
	Revision() uint64
	Delta() uint64
	Operation() Op
}

func showEntry[Op fmt.Stringer](e entry[Op], err error) any {
	if e == nil || err != nil {
		return result("caught up", err)
	}
	return fmt.Sprintf("%v %s=%s at %d, %d to come", e.Operation(), e.Key(), e.Value(), e.Revision(), e.Delta())
}

// bucket is a key-value store of the newer API.
type bucket struct {
	jetstream.KeyValue
	side *side
	ctx  context.Context
}

func (s *side) bucket(config jetstream.KeyValueConfig) bucket {
	s.t.Helper()
	js, ctx := s.library()
	config.Bucket, config.Replicas = s.expand(config.Bucket), s.replicas
	kv, err := js.CreateKeyValue(ctx, config)
	s.check(err)
	s.settle()
	return bucket{kv, s, ctx}
}

func (b bucket) put(key, value string) {
	revision, err := b.PutString(b.ctx, key, value)
	b.side.outcome("Put "+key, revision, err)
}

func (b bucket) get(key string) {
	b.side.look("Get "+key, func() any { return showEntry(b.Get(b.ctx, key)) })
}

// snapshot records what a new watcher is told before it has caught up.
func (b bucket) snapshot(step, keys string, options ...jetstream.WatchOpt) {
	b.side.converge()
	b.side.look(step, func() any {
		watcher, err := b.Watch(b.ctx, keys, options...)
		b.side.check(err)
		defer func() { _ = watcher.Stop() }()
		var entries []any
		for e := receive(b.side, watcher.Updates()); e != nil; e = receive(b.side, watcher.Updates()) {
			entries = append(entries, showEntry(e, nil))
		}
		return entries
	})
}

func TestKeyValue(t *testing.T) {
	compareReplicated(t, func(s *side) {
		b := s.bucket(jetstream.KeyValueConfig{Bucket: "~", History: 2, MaxValueSize: 200})
		b.snapshot("an empty bucket", ">")
		watcher, err := b.WatchAll(b.ctx, jetstream.UpdatesOnly())
		s.check(err)
		watched := func() { s.note("the watcher", showEntry(receive(s, watcher.Updates()), nil)) }
		for _, key := range strings.Fields("a b.x a a b.y") {
			b.put(key, "value")
			watched()
		}
		b.put("big", strings.Repeat("x", 201))
		b.get("a")
		b.get("none")
		s.look("GetRevision", func() any { return showEntry(b.GetRevision(b.ctx, "a", 1)) })
		_, err = b.Create(b.ctx, "a", nil)
		s.outcome("Create over a key", nil, err)
		_, err = b.Update(b.ctx, "a", nil, 3)
		s.outcome("Update from an old revision", nil, err)
		s.outcome("Delete", nil, b.Delete(b.ctx, "b.x"))
		watched()
		s.outcome("Purge", nil, b.Purge(b.ctx, "a"))
		watched()
		b.get("b.x")
		b.snapshot("the latest", ">")
		b.snapshot("the history", "b.*", jetstream.IncludeHistory())
		b.snapshot("the keys", ">", jetstream.MetaOnly(), jetstream.IgnoreDeletes())
		b.snapshot("from a revision", ">", jetstream.ResumeFromRevision(6))
		s.outcome("PurgeDeletes", nil, b.PurgeDeletes(b.ctx, jetstream.DeleteMarkersOlderThan(-1)))
		s.check(watcher.Stop())
		s.contents("KV_~")
	})
}

func TestKeyValueTTL(t *testing.T) {
	compare(t, func(s *side) {
		b := s.bucket(jetstream.KeyValueConfig{Bucket: "~", LimitMarkerTTL: time.Second})
		watcher, err := b.WatchAll(b.ctx)
		s.check(err)
		revision, err := b.Create(b.ctx, "lease", []byte("mine"), jetstream.KeyTTL(time.Second))
		s.outcome("Create", revision, err)
		for range 3 {
			s.note("the watcher", showEntry(receive(s, watcher.Updates()), nil))
		}
		b.get("lease")
	})
}

func TestKeyValueCopies(t *testing.T) {
	compare(t, func(s *side) {
		origin := s.bucket(jetstream.KeyValueConfig{Bucket: "~"})
		origin.put("a", "1")
		s.bucket(jetstream.KeyValueConfig{Bucket: "~m", Mirror: &jetstream.StreamSource{Name: s.name}})
		sum := s.bucket(jetstream.KeyValueConfig{Bucket: "~s", Sources: []*jetstream.StreamSource{{Name: s.name}}})
		origin.put("b", "2")
		s.awaitCopies("KV_~m", 2)
		s.awaitCopies("KV_~s", 2)
		sum.snapshot("the copy", ">")
	})
}

func TestLegacyKeyValue(t *testing.T) {
	compare(t, func(s *side) {
		kv, err := s.legacy().CreateKeyValue(&nats.KeyValueConfig{Bucket: s.name, History: 3})
		s.check(err)
		s.settle()
		for _, key := range strings.Fields("a b a") {
			revision, err := kv.PutString(key, "value")
			s.outcome("Put "+key, revision, err)
		}
		_, err = kv.Create("a", nil)
		s.outcome("Create over a key", nil, err)
		s.outcome("Delete", nil, kv.Delete("b"))
		s.look("Get", func() any { return showEntry(kv.Get("a")) })
		s.look("Keys", func() any { return result(kv.Keys()) })
		history, err := kv.History("a")
		s.check(err)
		for _, e := range history {
			s.note("History", showEntry(e, nil))
		}
		s.streamInfo("KV_~")
	})
}

// blob spans several chunks of an object store.
var blob = strings.Repeat("0123456789abcdef", 20<<10)

func TestObjectStore(t *testing.T) {
	compareReplicated(t, func(s *side) {
		js, ctx := s.library()
		store, err := js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: s.name, Replicas: s.replicas})
		s.check(err)
		s.settle()
		put := func(name, content string) {
			info, err := store.PutString(ctx, name, content)
			if err == nil {
				s.alias(info.NUID, "<id>")
			}
			s.outcome("Put "+name, info, err)
			s.converge()
			s.look("GetInfo "+name, func() any { return result(store.GetInfo(ctx, name)) })
		}
		put("file", "replaced")
		put("file", blob)
		put("empty", "")
		put("gone", "soon")
		s.outcome("Delete", nil, store.Delete(ctx, "gone"))
		for _, name := range []string{"file", "empty", "gone"} {
			s.look("Get "+name, func() any {
				content, err := store.GetString(ctx, name) // which checks the digest
				return result(len(content), err)
			})
		}
		s.look("List", func() any { return result(store.List(ctx)) })
		s.outcome("Seal", nil, store.Seal(ctx))
		s.outcome("Delete when sealed", nil, store.Delete(ctx, "file"))
		s.look("the state", func() any {
			return flatten(s.ask(s.conn, "$JS.API.STREAM.INFO.OBJ_~", "")).only("config", "state.messages", "state.last_seq")
		})
	})
}

func TestLegacyObjectStore(t *testing.T) {
	compare(t, func(s *side) {
		store, err := s.legacy().CreateObjectStore(&nats.ObjectStoreConfig{Bucket: s.name})
		s.check(err)
		s.settle()
		info, err := store.PutString("file", blob)
		s.check(err)
		s.alias(info.NUID, "<id>")
		content, err := store.GetString("file")
		s.outcome("Get", content == blob, err)
		s.look("List", func() any { return result(store.List()) })
		s.outcome("Delete", nil, store.Delete("file"))
		s.look("List", func() any { return result(store.List()) })
	})
}
