package compat

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestStreamDefaults(t *testing.T) {
	a := newApp(t)
	check(t, a.call("STREAM.CREATE."+a.name, fmt.Sprintf(`{"name":%q,"mirror":null}`, a.name)))
	afterCreate()
	stream, err := a.worker.Stream(t.Context(), a.name)
	check(t, err)
	info := stream.CachedInfo()
	info.Config.Metadata = nil // nats-server adds its version
	equal(t, "config", info.Config, jetstream.StreamConfig{
		Name: a.name, Subjects: []string{a.name}, Replicas: 1, Duplicates: 2 * time.Minute,
		MaxConsumers: -1, MaxMsgs: -1, MaxBytes: -1, MaxMsgsPerSubject: -1, MaxMsgSize: -1,
	})
	equal(t, "state", info.State, jetstream.StreamState{})
}

func TestStreamLifecycle(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	ctx, config := t.Context(), a.streamConfig(jetstream.StreamConfig{})
	group := a.stream.CachedInfo().Cluster
	if cluster.Node(group.Leader) == nil || len(group.Replicas) != 2 {
		t.Errorf("the group is %+v", group)
	}
	a.publish("a")

	_, err := a.worker.CreateStream(ctx, a.stream.CachedInfo().Config)
	check(t, err)
	_, err = a.worker.CreateStream(ctx, a.streamConfig(jetstream.StreamConfig{MaxMsgs: 1}))
	wantError(t, err, jetstream.ErrStreamNameAlreadyInUse)
	_, err = a.worker.CreateStream(ctx, jetstream.StreamConfig{Name: a.name + "2", Subjects: []string{a.subject("*")}})
	wantAPIError(t, err, 400, 10065)

	check(t, a.worker.DeleteStream(ctx, a.name))
	equal(t, "description", wantAPIError(t, a.call("STREAM.INFO."+a.name, ""), 404, 10059), "stream not found")
	wantError(t, a.admin.DeleteStream(ctx, a.name), jetstream.ErrStreamNotFound)
	_, err = a.admin.UpdateStream(ctx, config)
	wantError(t, err, jetstream.ErrStreamNotFound)

	a.createStream(config)
	a.publish("b")
	a.wantStored(1)
}

func TestConcurrentCreatesAgree(t *testing.T) {
	a := newApp(t)
	var wg sync.WaitGroup
	for _, js := range []jetstream.JetStream{a.admin, a.producer, a.worker} {
		wg.Go(func() {
			if _, err := js.CreateStream(t.Context(), a.streamConfig(jetstream.StreamConfig{})); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	afterCreate()
	a.publish("a")
}

func TestStreamUpdate(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "b", "c")
	config := a.streamConfig(jetstream.StreamConfig{MaxMsgs: 2, Description: "changed"})
	config.Subjects = []string{a.subject("a"), a.name}
	updated, err := a.worker.UpdateStream(t.Context(), config)
	check(t, err)
	afterCreate()
	equal(t, "description", updated.CachedInfo().Config.Description, "changed")
	a.wantStored(2, 3)

	_, err = a.producer.Publish(t.Context(), a.name, nil)
	check(t, err)
	_, err = a.tryPublish("b")
	wantError(t, err, jetstream.ErrNoStreamResponse)

	for _, forbidden := range []jetstream.StreamConfig{{Storage: jetstream.MemoryStorage}, {Retention: jetstream.WorkQueuePolicy}} {
		_, err = a.admin.UpdateStream(t.Context(), a.streamConfig(forbidden))
		wantAPIError(t, err, 500, 10052)
	}
}

func TestBadStreamRequests(t *testing.T) {
	a := newApp(t)
	for fields, want := range map[string][2]int{
		`,`:                                 {400, 10025},
		`,"colour":"red"`:                   {400, 10025},
		`,"retention":"forever"`:            {400, 10025},
		`,"name":"other"`:                   {400, 10056},
		`,"num_replicas":-1`:                {400, 10133},
		`,"num_replicas":5`:                 {400, 10005},
		`,"num_replicas":6`:                 {500, 10052},
		`,"placement":{"tags":["nowhere"]}`: {400, 10005},
		`,"subjects":["a..b"]`:              {500, 10052},
		`,"subjects":["x.*","x.y"]`:         {500, 10052},
		`,"subjects":[">"]`:                 {500, 10052},
		`,"subjects":["$JS.API.>"]`:         {500, 10052},
		`,"subjects":["$JS.ACK.>"]`:         {500, 10052},
		`,"max_age":60`:                     {500, 10052},
		`,"discard_new_per_subject":true`:   {500, 10052},
	} {
		t.Run(fields, func(t *testing.T) {
			wantAPIError(t, a.call("STREAM.CREATE."+a.name, fmt.Sprintf(`{"name":%q%s}`, a.name, fields)), want[0], want[1])
		})
	}
}

func TestStreamLists(t *testing.T) {
	a := newApp(t)
	want := []string{a.name + "1", a.name + "2"}
	for _, name := range want {
		_, err := a.admin.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{a.subject(name)}})
		check(t, err)
	}
	afterCreate()
	filter := jetstream.WithStreamListSubject(a.subject(">"))
	var named, listed []string
	names, infos := a.worker.StreamNames(t.Context(), filter), a.producer.ListStreams(t.Context(), filter)
	for name := range names.Name() {
		named = append(named, name)
	}
	for info := range infos.Info() {
		listed = append(listed, info.Config.Name)
	}
	check(t, names.Err())
	check(t, infos.Err())
	equal(t, "names", named, want)
	equal(t, "list", listed, want)

	account, err := a.worker.AccountInfo(t.Context())
	check(t, err)
	if account.Streams < len(want) || account.Limits.MaxStreams != -1 {
		t.Errorf("the account is %+v", account)
	}
}

func TestStreamState(t *testing.T) {
	for storage, overhead := range map[jetstream.StorageType][2]int{jetstream.FileStorage: {30, 4}, jetstream.MemoryStorage: {16, 0}} {
		t.Run(storage.String(), func(t *testing.T) {
			a := withStream(t, jetstream.StreamConfig{Storage: storage})
			a.publish("a", "b")
			_, err := a.producer.PublishMsg(t.Context(), &nats.Msg{Subject: a.subject("a"), Header: nats.Header{"K": {"v"}}, Data: []byte("a")})
			check(t, err)

			info, err := a.stream.Info(t.Context(), jetstream.WithSubjectFilter(a.subject("a")))
			check(t, err)
			state := info.State
			equal(t, "bytes", int(state.Bytes), 3*(overhead[0]+len(a.subject("a"))+1)+overhead[1]+len("NATS/1.0\r\nK: v\r\n\r\n"))
			equal(t, "subjects", state.NumSubjects, 2)
			equal(t, "counts", state.Subjects, map[string]uint64{a.subject("a"): 2})
			if state.FirstTime.IsZero() || state.LastTime.Before(state.FirstTime) {
				t.Errorf("the times are %v and %v", state.FirstTime, state.LastTime)
			}
		})
	}
}

func TestGetMessage(t *testing.T) {
	for name, direct := range map[string]bool{"API": false, "direct": true} {
		t.Run(name, func(t *testing.T) {
			a := withStream(t, jetstream.StreamConfig{AllowDirect: direct})
			ctx := t.Context()
			a.publish("a", "b")
			_, err := a.producer.PublishMsg(ctx, &nats.Msg{Subject: a.subject("a"), Header: nats.Header{"K": {"v"}}, Data: []byte("last")})
			check(t, err)

			var m *jetstream.RawStreamMsg
			atOnce(t, "the last message", func() error {
				if m, err = a.stream.GetLastMsgForSubject(ctx, a.subject("a")); err != nil {
					return err
				}
				return differ([]any{m.Sequence, m.Subject, m.Header.Get("K"), string(m.Data), m.Time.IsZero()}, []any{uint64(3), a.subject("a"), "v", "last", false})
			})
			m, err = a.stream.GetMsg(ctx, 1)
			check(t, err)
			equal(t, "by sequence", string(m.Data), "a")
			m, err = a.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(a.subject("b")))
			check(t, err)
			equal(t, "next by subject", m.Sequence, 2)

			_, err = a.stream.GetMsg(ctx, 4)
			wantError(t, err, jetstream.ErrMsgNotFound)
			_, err = a.stream.GetLastMsgForSubject(ctx, a.subject("c"))
			wantError(t, err, jetstream.ErrMsgNotFound)
		})
	}
}

func TestBadGets(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{AllowDirect: true, Replicas: 1})
	wantAPIError(t, a.call("STREAM.MSG.GET."+a.name, `{}`), 400, 10003)
	wantAPIError(t, a.call("STREAM.MSG.GET."+a.name, `{"seq":1,"last_by_subj":"a"}`), 400, 10003)
	ask(t, a.admin.Conn(), "$JS.API.DIRECT.GET."+a.name, ``).wantStatus("408 Empty Request")
	ask(t, a.admin.Conn(), "$JS.API.DIRECT.GET."+a.name, `{`).wantStatus("408 Malformed Request")
}

func TestDeleteMessage(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "b", "c", "d")
	check(t, a.stream.DeleteMsg(t.Context(), 3))
	check(t, a.stream.SecureDeleteMsg(t.Context(), 1))
	a.wantStored(2, 4)
	_, err := a.stream.GetMsg(t.Context(), 3)
	wantError(t, err, jetstream.ErrMsgNotFound)
	wantAPIError(t, a.call("STREAM.MSG.DELETE."+a.name, `{"seq":3}`), 400, 10043)
}

func TestPurge(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish(slices.Repeat([]string{"a", "b"}, 4)...)
	purge := func(options ...jetstream.StreamPurgeOpt) { check(t, a.stream.Purge(t.Context(), options...)) }
	purge(jetstream.WithPurgeSequence(3))
	a.wantStored(3, 4, 5, 6, 7, 8)
	purge(jetstream.WithPurgeSubject(a.subject("b")), jetstream.WithPurgeKeep(1))
	a.wantStored(3, 5, 7, 8)
	purge(jetstream.WithPurgeKeep(3))
	a.wantStored(5, 7, 8)
	purge(jetstream.WithPurgeSubject(a.subject("a")))
	a.wantStored(8)
	purge()
	a.wantStored()
	state := a.stream.CachedInfo().State
	equal(t, "first, last and bytes", []uint64{state.FirstSeq, state.LastSeq, state.Bytes}, []uint64{9, 8, 0})
	a.publish("a")
	a.wantStored(9)
}

func TestDenyDeleteAndPurge(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{DenyDelete: true, DenyPurge: true})
	a.publish("a")
	wantAPIError(t, a.call("STREAM.MSG.DELETE."+a.name, `{"seq":1}`), 500, 10057)
	wantAPIError(t, a.stream.Purge(t.Context()), 500, 10110)
	_, err := a.admin.UpdateStream(t.Context(), a.streamConfig(jetstream.StreamConfig{}))
	wantAPIError(t, err, 500, 10052)
	a.wantStored(1)
}
