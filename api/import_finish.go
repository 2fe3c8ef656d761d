package api

import (
	"cmp"
	"context"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/remote"
	"github.com/flotillamq/flotilla/replica/wire"
)

// finish opens a copy that has all its messages. It overwrites whatever an
// interrupted finish has left.
func (j *importation) finish(ctx context.Context) error {
	config := j.in.Config
	config.Replicas = j.held.Config.Replicas
	if j.state.LastSeq != j.in.Tail.Seq {
		return proto.Errorf(proto.CodeConflict, "the copy of stream %q ends at sequence %d, and the original at %d", config.Name, j.state.LastSeq, j.in.Tail.Seq)
	}
	if err := j.admitConsumers(); err != nil {
		return err
	}
	loader := j.remote(j.held).Loader()
	if err := j.loadEnd(ctx, loader); err != nil {
		return err
	}
	if err := j.putConsumers(ctx, loader); err != nil {
		return err
	}
	opened, err := j.service.meta.FinishImport(ctx, j.name, config, j.marker, proto.Imported{Origin: j.in.Origin, LastSeq: j.in.Tail.Seq})
	if err != nil {
		return err
	}
	j.state.Stage = proto.CopyOpen
	return pendingIfUnavailable(j.remote(opened).AwaitRevision(ctx, opened.Revision))
}

// loadEnd gives the copy its tail, and the ids of its messages in the duplicate window.
func (j *importation) loadEnd(ctx context.Context, loader *remote.Loader) error {
	const idsPerPart = 4096
	tail := j.in.Tail
	tail.Time = j.lastTime
	since := time.Now().Add(-j.in.Config.DuplicateWindow).UnixNano()
	scan := proto.Scan{FromTime: max(min(since, tail.Time), 1), Limit: idsPerPart, MaxBytes: proto.MaxScanBytes}
	for {
		answer, err := j.remote(j.held).Query(ctx, wire.Query{Scan: &scan})
		if err != nil {
			return err
		}
		var ids []proto.RecentID
		for _, m := range answer.Run.Messages {
			if m.Message.ID != "" && m.Time > since {
				ids = append(ids, proto.RecentID{ID: m.Message.ID, Seq: m.Seq, Time: m.Time})
			}
			if m.Seq == tail.Seq {
				tail.ID = m.Message.ID
			}
			scan.FromTime, scan.From = 0, m.Seq+1
		}
		if len(ids) > 0 {
			err = loader.Load(ctx, &proto.Part{IDs: ids})
		}
		if err != nil {
			return err
		}
		if answer.Run.Pending == 0 {
			return cmp.Or(loader.Load(ctx, &proto.Part{Tail: &tail}), loader.Flush(ctx))
		}
	}
}

func (j *importation) putConsumers(ctx context.Context, loader *remote.Loader) error {
	wanted := map[string]*proto.ConsumerConfig{}
	for i := range j.in.Consumers {
		config := &j.in.Consumers[i].Config
		config.Replicas = min(config.Replicas, j.held.Config.Replicas)
		wanted[config.Name] = config
	}
	for _, name := range j.in.Unread {
		delete(wanted, name) // only a new consumer starts by its policy
	}
	for name, left := range j.held.Consumers {
		if config := wanted[name]; config != nil && config.Equal(&left.Config) {
			continue
		}
		if _, err := j.service.meta.DeleteConsumer(ctx, j.held.ID, name, left.ID); err != nil {
			return err
		}
	}
	for i := range j.in.Consumers {
		var err error
		if p := &j.in.Consumers[i]; wanted[p.Config.Name] != nil {
			err = j.service.restoreConsumer(ctx, j.held.ID, loader, p)
		} else {
			_, err = j.service.meta.PutConsumer(ctx, j.held.ID, proto.PutConsumer{Config: p.Config, Mode: proto.CreateOnly})
		}
		if err != nil {
			return err
		}
	}
	return loader.Flush(ctx)
}
