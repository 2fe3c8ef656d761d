package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/replica/remote"
)

// maxUndo bounds the clearing up after a restore has failed.
const maxUndo = 30 * time.Second

// Restore puts an archive's contents into this tenant, whichever they came from, unless
// it is encrypted: then it must be the tenant's own. It is otherwise Service.Restore.
func (t *Tenant) Restore(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error) {
	return t.restore(ctx, r, options, t.scope())
}

func (t *Tenant) restore(ctx context.Context, r io.Reader, options proto.RestoreOptions, scope string) (*proto.Restored, error) {
	restored, err := t.service.restore(ctx, r, options, t.name, scope)
	return restored, proto.AsError(err).Err()
}

// Restore creates the tenants and streams of an archive. It changes nothing until it has
// verified all of it, and found that each stream has a place and collides with no
// other. No stream opens before all are filled. On failure it deletes those that
// have not opened. An exchange that exists gains the archive's bindings, and a
// tenant that exists keeps its own keys.
func (s *Service) Restore(ctx context.Context, r io.Reader, options proto.RestoreOptions) (*proto.Restored, error) {
	restored, err := s.restore(ctx, r, options, "", clusterScope)
	return restored, proto.AsError(err).Err()
}

func (s *Service) restore(ctx context.Context, r io.Reader, options proto.RestoreOptions, tenant, scope string) (*proto.Restored, error) {
	if err := checkReplicas(options.Replicas); err != nil {
		return nil, err
	}
	r, err := s.openArchive(r, scope)
	if err != nil {
		return nil, err
	}
	upload, err := newSpool(s.spoolDir)
	if err != nil {
		return nil, err
	}
	defer upload.discard()
	contents, err := survey(ctx, io.TeeReader(r, upload))
	if err != nil {
		return nil, explainBroken(err)
	}
	if tenant != "" {
		contents.redirect(tenant)
	}
	if err := s.planRestore(ctx, contents, options); err != nil {
		return nil, err
	}
	if r, err = upload.replay(); err != nil {
		return nil, err
	}
	job := &restoration{service: s, id: proto.RandomID(), cargo: contents}
	if err := job.run(ctx, archive.NewReader(r)); err != nil {
		return nil, job.undo(ctx, err)
	}
	restored := &proto.Restored{Streams: make([]proto.RestoredStream, len(job.arrivals)), Exchanges: job.exchanges, Tenants: job.listed}
	for i, a := range job.arrivals {
		restored.Streams[i] = a.RestoredStream
	}
	return restored, nil
}

// restoration is the part of a restore that changes the cluster.
type restoration struct {
	*cargo
	service *Service
	id      string              // the value of its streams' markers
	created []*proto.Assignment // for the first so many arrivals
	opening int                 // how many of those it has tried to open
	loader  *remote.Loader      // of the last one created
	merging int                 // how many of the exchanges it has begun on
}

func (j *restoration) run(ctx context.Context, in *archive.Reader) error {
	if err := j.createTenants(ctx); err != nil {
		return err
	}
	if err := j.fill(ctx, in); err != nil {
		return err
	}
	if err := abandoned(ctx); err != nil {
		return err
	}
	// What is left is short, and cannot be taken back: it outlasts the caller.
	ctx = context.WithoutCancel(ctx)
	for i := range j.created {
		if err := j.open(ctx, j.arrivals[i]); err != nil {
			return err
		}
	}
	return nil
}

func (j *restoration) fill(ctx context.Context, in *archive.Reader) error {
	for {
		record, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			return j.flush(ctx)
		case err != nil:
			return err
		case record.Tenant != nil: // created already
		case record.Stream != nil:
			err = j.create(ctx)
		case record.Exchange != nil:
			err = j.merge(ctx, &record.Exchange.Exchange)
		case record.Part.Consumer != nil:
			err = j.service.restoreConsumer(ctx, j.created[len(j.created)-1].ID, j.loader, record.Part.Consumer)
		default:
			err = j.loader.Load(ctx, record.Part)
		}
		if ctx.Err() != nil {
			return abandoned(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (j *restoration) flush(ctx context.Context) error {
	if j.loader == nil {
		return nil
	}
	return j.loader.Flush(ctx)
}

// create makes the next stream, in place of one that another restore left unfinished.
func (j *restoration) create(ctx context.Context) error {
	if err := j.flush(ctx); err != nil {
		return err
	}
	meta, a := j.service.meta, j.arrivals[len(j.created)]
	if err := meta.CatchUp(ctx); err != nil {
		return err
	}
	if old := meta.Stream(a.Tenant, a.Name); old != nil {
		if !old.Config.Restoring() {
			return wouldOverwrite(a.Name)
		}
		if err := j.service.abandonRestore(ctx, old); err != nil {
			return err
		}
	}
	created, err := meta.CreateStream(ctx, a.Tenant, a.staged(j.id))
	if err != nil {
		return err
	}
	j.created, j.loader = append(j.created, created), j.service.streams.Stream(created).Loader()
	return j.awaitApplied(ctx, created)
}

// merge puts back the next exchange. Every stream is there by then, so a publish
// through it cannot create a queue in the place of one that is still to come.
func (j *restoration) merge(ctx context.Context, e *proto.Exchange) error {
	if err := j.flush(ctx); err != nil {
		return err
	}
	j.merging++
	return j.service.meta.MergeExchange(ctx, j.exchanges[j.merging-1].Tenant, e)
}

// restoreConsumer has the meta group assign a consumer, and then loads its position.
func (s *Service) restoreConsumer(ctx context.Context, stream proto.StreamID, loader *remote.Loader, p *proto.ConsumerPosition) error {
	if err := loader.Flush(ctx); err != nil {
		return err
	}
	a, err := s.meta.PutConsumer(ctx, stream, proto.PutConsumer{Config: p.Config, Mode: proto.CreateOnly})
	if err != nil {
		return err
	}
	if err := s.streams.Stream(a).AwaitRevision(ctx, a.Revision); err != nil {
		return err
	}
	return loader.Load(ctx, &proto.Part{Consumer: p})
}

func (j *restoration) awaitApplied(ctx context.Context, a *proto.Assignment) error {
	return j.service.streams.Stream(a).AwaitRevision(ctx, a.Revision)
}

// open gives a filled stream its real configuration.
func (j *restoration) open(ctx context.Context, a *arrival) error {
	j.opening++
	opened, err := j.service.meta.FinishRestore(ctx, a.Tenant, a.config, j.id)
	if err != nil {
		return err
	}
	return pendingIfUnavailable(j.awaitApplied(ctx, opened))
}

// undo deletes what the restore created, and adds to its error what remains. A
// stream that has opened stays: it is whole, and may have acknowledged new writes.
func (j *restoration) undo(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxUndo)
	defer cancel()
	meta := j.service.meta
	var whole, partial []string
	// A creation whose outcome is unknown may show only now.
	unsure := meta.CatchUp(ctx) != nil
	for i, a := range j.arrivals {
		held := meta.Stream(a.Tenant, a.Name)
		if held == nil {
			continue
		}
		marked := held.Config.Metadata[proto.RestoreMarker] == j.id
		switch ours := marked || i < len(j.created) && held.ID == j.created[i].ID; {
		case !ours:
		case !marked && i < j.opening:
			whole = append(whole, a.Name)
		case unsure || j.service.abandonRestore(ctx, held) != nil:
			partial = append(partial, a.Name)
		}
	}
	failure := *proto.AsError(cause)
	if len(whole) > 0 {
		failure.Message += fmt.Sprintf("; streams %q are completely restored, and stay", whole)
	}
	if len(partial) > 0 {
		failure.Message += fmt.Sprintf("; unfinished streams %q could not be deleted, and another restore will replace them", partial)
	}
	if len(j.tenants) > 0 {
		failure.Message += "; the tenants that were restored stay"
	}
	if j.merging > 0 {
		failure.Message += "; the exchanges and bindings that were restored stay"
	}
	return &failure
}
