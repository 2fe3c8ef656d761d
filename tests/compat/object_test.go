package compat

import (
	"bytes"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
)

func TestObjectStore(t *testing.T) {
	a, ctx := newApp(t), t.Context()
	writer, err := a.producer.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: a.name, Replicas: 3, Compression: true})
	check(t, err)
	afterCreate()
	reader, err := a.worker.ObjectStore(ctx, a.name)
	check(t, err)
	watcher, err := reader.Watch(ctx)
	check(t, err)
	equal(t, "the first update", receive(t, watcher.Updates()), nil)
	wantObject := func(name string, want []byte) {
		t.Helper()
		equal(t, "the update", receive(t, watcher.Updates()).Name, name)
		atOnce(t, "the object "+name, func() error {
			got, err := reader.GetBytes(ctx, name)
			if err != nil {
				return err
			}
			return differ(bytes.Equal(got, want), true)
		})
	}

	large := drive.Noise(1, 5<<20) // beyond the first window of flow control
	info, err := writer.PutBytes(ctx, "large", large)
	check(t, err)
	wantObject("large", large)
	_, err = writer.AddLink(ctx, "link", info)
	check(t, err)
	wantObject("link", large)
	_, err = writer.PutString(ctx, "large", "no longer")
	check(t, err)
	wantObject("large", []byte("no longer"))
	check(t, writer.Delete(ctx, "link"))
	equal(t, "deleted", receive(t, watcher.Updates()).Deleted, true)
	atOnce(t, "the objects, and the purge of old chunks", func() error {
		listed, _ := reader.List(ctx)
		status, err := reader.Status(ctx)
		check(t, err)
		return differ([]bool{len(listed) == 1, status.Size() < 4<<10}, []bool{true, true})
	})

	check(t, writer.Seal(ctx))
	afterCreate()
	_, err = a.producer.Publish(ctx, "$O."+a.name+".C.late", nil)
	wantAPIError(t, err, 400, 10109)
	got, err := reader.GetString(ctx, "large")
	check(t, err)
	equal(t, "a sealed object", got, "no longer")
}

func TestLegacyObjectStore(t *testing.T) {
	t.Parallel()
	name, content := uniqueName(t), drive.Noise(2, 300<<10)
	writer, err := legacy(t, 0).CreateObjectStore(&nats.ObjectStoreConfig{Bucket: name, Replicas: 3})
	check(t, err)
	afterCreate()
	reader, err := legacy(t, 1).ObjectStore(name)
	check(t, err)
	_, err = writer.PutBytes("first", content)
	check(t, err)
	afterCreate()
	check(t, writer.UpdateMeta("first", &nats.ObjectMeta{Name: "renamed"}))
	afterCreate()

	got, err := reader.GetBytes("renamed")
	check(t, err)
	equal(t, "the content is the same", bytes.Equal(got, content), true)
	_, err = reader.GetInfo("first")
	wantError(t, err, nats.ErrObjectNotFound)
	check(t, writer.Delete("renamed"))
	afterCreate()
	_, err = reader.List()
	wantError(t, err, nats.ErrNoObjectsFound)
}
