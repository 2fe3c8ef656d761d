package compat

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// bucket is written through one node, and read through another.
type bucket struct {
	t              *testing.T
	writer, reader jetstream.KeyValue
}

func (a *app) bucket(config jetstream.KeyValueConfig) *bucket {
	a.t.Helper()
	config.Bucket, config.Replicas = a.name+config.Bucket, 3
	writer, err := a.producer.CreateKeyValue(a.t.Context(), config)
	check(a.t, err)
	afterCreate()
	reader, err := a.worker.KeyValue(a.t.Context(), config.Bucket)
	check(a.t, err)
	return &bucket{a.t, writer, reader}
}

// put takes keys and values in turn.
func (b *bucket) put(pairs ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		_, err := b.writer.PutString(b.t.Context(), pair[0], pair[1])
		check(b.t, err)
	}
}

func (b *bucket) has(key, want string) error {
	entry, err := b.reader.Get(b.t.Context(), key)
	if err != nil {
		return differ(err.Error(), want)
	}
	return differ(string(entry.Value()), want)
}

func (b *bucket) want(key, value string) {
	b.t.Helper()
	atOnce(b.t, "the value of "+key, func() error { return b.has(key, value) })
}

func (b *bucket) watch(keys string, options ...jetstream.WatchOpt) func(want ...string) {
	b.t.Helper()
	watcher, err := b.reader.Watch(b.t.Context(), keys, options...)
	check(b.t, err)
	return func(want ...string) {
		b.t.Helper()
		for _, w := range want {
			equal(b.t, "the update", describeEntry(receive(b.t, watcher.Updates())), w)
		}
	}
}

// caughtUp is what a watcher says after the values that were there when it began.
const caughtUp = "caught up"

var missingKey = jetstream.ErrKeyNotFound.Error()

func describeEntry(e jetstream.KeyValueEntry) string {
	switch {
	case e == nil:
		return caughtUp
	case e.Operation() == jetstream.KeyValueDelete:
		return fmt.Sprintf("%d delete %s", e.Revision(), e.Key())
	case e.Operation() == jetstream.KeyValuePurge:
		return fmt.Sprintf("%d purge %s", e.Revision(), e.Key())
	}
	return fmt.Sprintf("%d %s=%s", e.Revision(), e.Key(), e.Value())
}

func (b *bucket) wantHistory(key string, want ...string) {
	b.t.Helper()
	atOnce(b.t, "the history of "+key, func() error {
		entries, err := b.reader.History(b.t.Context(), key)
		var got []string
		for _, e := range entries {
			got = append(got, describeEntry(e))
		}
		if err != nil {
			return err
		}
		return differ(got, want)
	})
}

func TestKeyValue(t *testing.T) {
	b, ctx := newApp(t).bucket(jetstream.KeyValueConfig{History: 2}), t.Context()
	_, err := b.reader.Keys(ctx)
	wantError(t, err, jetstream.ErrNoKeysFound)
	b.put("a", "1", "a", "2", "a", "3", "b", "1", "c", "1")
	b.want("a", "3")
	b.wantHistory("a", "2 a=2", "3 a=3")

	_, err = b.writer.Create(ctx, "a", nil)
	wantError(t, err, jetstream.ErrKeyExists)
	_, err = b.writer.Update(ctx, "a", nil, 2)
	wantAPIError(t, err, 400, 10071)
	check(t, b.writer.Delete(ctx, "b"))
	b.want("b", missingKey)
	check(t, b.writer.Purge(ctx, "a"))
	b.wantHistory("a", "7 purge a")
	b.wantHistory("b", "4 b=1", "6 delete b")
	b.want("a", missingKey)
	_, err = b.writer.Create(ctx, "a", []byte("anew"))
	check(t, err)
	b.want("a", "anew")

	atOnce(t, "the keys", func() error {
		keys, _ := b.reader.Keys(ctx)
		return differ(keys, []string{"a", "c"})
	})
	check(t, b.writer.PurgeDeletes(ctx, jetstream.DeleteMarkersOlderThan(-1)))
	atOnce(t, "the number of values", func() error {
		status, err := b.reader.Status(ctx)
		check(t, err)
		return differ(status.Values(), 3)
	})
}

func TestKeyValueWatchers(t *testing.T) {
	b := newApp(t).bucket(jetstream.KeyValueConfig{History: 5})
	empty := b.watch(">")
	empty(caughtUp)
	b.put("x.a", "1", "y.a", "1", "x.a", "2", "x.b", "1")
	empty("1 x.a=1", "2 y.a=1", "3 x.a=2", "4 x.b=1")
	afterCreate()

	latest, history := b.watch("x.*"), b.watch("x.a", jetstream.IncludeHistory())
	updates, bare := b.watch(">", jetstream.UpdatesOnly()), b.watch("y.a", jetstream.MetaOnly())
	resumed := b.watch(">", jetstream.ResumeFromRevision(4))
	latest("3 x.a=2", "4 x.b=1", caughtUp)
	history("1 x.a=1", "3 x.a=2", caughtUp)
	bare("2 y.a=", caughtUp)
	resumed("4 x.b=1", caughtUp)
	check(t, b.writer.Delete(t.Context(), "x.a"))
	for _, watcher := range []func(...string){empty, latest, history, updates, resumed} {
		watcher("5 delete x.a")
	}
}

func TestKeysExpire(t *testing.T) {
	b := newApp(t).bucket(jetstream.KeyValueConfig{LimitMarkerTTL: time.Second})
	watcher := b.watch(">")
	watcher(caughtUp)
	b.put("lasting", "1")
	_, err := b.writer.Create(t.Context(), "brief", []byte("1"), jetstream.KeyTTL(time.Second))
	check(t, err)
	watcher("1 lasting=1", "2 brief=1", "3 purge brief")
	b.want("brief", missingKey)
	b.want("lasting", "1")
}

func TestABucketsValuesExpire(t *testing.T) {
	b := newApp(t).bucket(jetstream.KeyValueConfig{TTL: moment})
	b.put("a", "1")
	harness.Await(t, "the key to expire", func() error { return b.has("a", missingKey) })
}

func TestKeyValueMirrorAndSources(t *testing.T) {
	a := newApp(t)
	origin := a.bucket(jetstream.KeyValueConfig{})
	origin.put("a", "1")
	sourced := a.bucket(jetstream.KeyValueConfig{Bucket: "_sourced", Sources: []*jetstream.StreamSource{{Name: a.name}}})
	a.bucket(jetstream.KeyValueConfig{Bucket: "_mirror", Mirror: &jetstream.StreamSource{Name: a.name}})
	harness.Await(t, "the key to be sourced", func() error { return sourced.has("a", "1") })
	watcher := sourced.watch(">")
	watcher("1 a=1", caughtUp)
	check(t, origin.writer.Purge(t.Context(), "a"))
	watcher("2 purge a")

	mirror, err := a.admin.Stream(t.Context(), "KV_"+a.name+"_mirror")
	check(t, err)
	equal(t, "the mirrored operation", awaitMessage(t, mirror, 2).Header.Get("KV-Operation"), "PURGE")
}

func TestLegacyKeyValue(t *testing.T) {
	t.Parallel()
	name := uniqueName(t)
	writer, err := legacy(t, 0).CreateKeyValue(&nats.KeyValueConfig{Bucket: name, History: 3, Replicas: 3})
	check(t, err)
	afterCreate()
	reader, err := legacy(t, 1).KeyValue(name)
	check(t, err)
	watcher, err := reader.WatchAll()
	check(t, err)
	equal(t, "the first update", receive(t, watcher.Updates()), nil)

	revision, err := writer.Create("a", []byte("1"))
	check(t, err)
	_, err = writer.Update("a", []byte("2"), revision)
	check(t, err)
	_, err = writer.Create("a", nil)
	wantError(t, err, nats.ErrKeyExists)
	_, err = writer.PutString("b", "3")
	check(t, err)
	check(t, writer.Purge("b"))
	for _, want := range []string{"a=1 KeyValuePutOp", "a=2 KeyValuePutOp"} {
		e := receive(t, watcher.Updates())
		equal(t, "the update", fmt.Sprintf("%s=%s %v", e.Key(), e.Value(), e.Operation()), want)
	}
	atOnce(t, "the keys and the history", func() error {
		keys, _ := reader.Keys()
		kept, _ := reader.History("a")
		purged, _ := reader.History("b")
		return differ(fmt.Sprint(keys, len(kept), len(purged)), "[a] 2 1")
	})
	check(t, legacy(t, 2).DeleteKeyValue(name))
}
