package api

import (
	"context"
	"errors"
	"io"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/replica/remote"
)

// Backup writes an archive of one stream, with every write that was acknowledged
// before the call. The stream goes on working. Nothing is written to w until the
// backup has started; after a later failure, what w got is refused by a restore.
func (t *Tenant) Backup(ctx context.Context, stream string, w io.Writer) error {
	a, err := t.find(ctx, stream)
	if err != nil {
		return err
	}
	backup, err := t.remote(a).Backup(ctx, a.Revision)
	if err != nil {
		return err
	}
	defer backup.Close()
	if backup.Config.Restoring() {
		return backup.Config.Unfinished()
	}
	err = t.service.writeArchive(w, t.scope(), func(out *archive.Writer) error { return copyStream(out, a, backup) })
	return proto.AsError(err).Err()
}

// Backup is Tenant.Backup for every stream in turn, so they are not of one instant.
// It leaves out the cluster's own, and those that are deleted before their turn or not
// completely restored. The tenants come first, and the exchanges last.
func (s *Service) Backup(ctx context.Context, w io.Writer) error {
	if err := s.meta.CatchUp(ctx); err != nil {
		return err
	}
	return proto.AsError(s.writeArchive(w, clusterScope, func(out *archive.Writer) error { return s.copyCluster(ctx, out) })).Err()
}

func (s *Service) copyCluster(ctx context.Context, out *archive.Writer) error {
	// In this order, a stream whose tenant is missing has been deleted.
	streams := s.meta.AllStreams()
	tenants := s.meta.Tenants()
	if err := s.backUpTenants(out, tenants); err != nil {
		return err
	}
	for _, a := range streams {
		if err := s.backUpIfWhole(ctx, out, a); err != nil {
			return err
		}
	}
	return s.backUpExchanges(out, ownersOf(tenants))
}

func (s *Service) backUpIfWhole(ctx context.Context, out *archive.Writer, a *proto.Assignment) error {
	if a.Internal() || a.Config.Restoring() {
		return nil
	}
	backup, err := s.streams.Stream(a).Backup(ctx, a.Revision)
	if err != nil {
		if s.meta.StreamByID(a.ID) == nil {
			return nil
		}
		return err
	}
	defer backup.Close()
	return copyStream(out, a, backup)
}

func copyStream(out *archive.Writer, a *proto.Assignment, backup *remote.Backup) error {
	record := archive.Record{Stream: &archive.Stream{Tenant: a.Tenant, Config: backup.Config, Created: a.Created}}
	for {
		if err := out.Write(record); err != nil {
			return err
		}
		part, err := backup.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		record = archive.Record{Part: part}
	}
}
