package api

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

const (
	concurrentInfos = 256
	// maxListWait keeps one stream without a leader from timing out a whole list.
	maxListWait = 3 * time.Second
)

// With the marker, a stream would be left out of backups and replaced by a restore.
var errMarkerReserved = proto.Errorf(proto.CodeStreamConfig, "the metadata key %s is reserved for restores", proto.RestoreMarker)

// CreateStream succeeds, and changes nothing, if an equal stream exists. The meta group
// refuses an invalid configuration; a door that needs the Breach validates it first.
func (t *Tenant) CreateStream(ctx context.Context, config proto.StreamConfig) (*proto.StreamInfo, error) {
	if config.Restoring() {
		return nil, errMarkerReserved
	}
	if err := config.CheckNew(); err != nil {
		return nil, err
	}
	existing := t.Stream(config.Name)
	a, err := t.service.meta.CreateStream(ctx, t.name, config)
	if err != nil {
		return nil, err
	}
	if existing == nil || existing.ID != a.ID {
		defer t.tellObservers(config.Name, StreamCreated)
	}
	return t.infoOnceApplied(ctx, a)
}

// UpdateStream replaces a stream's configuration. If that calls for other members,
// it returns once they are recorded; AwaitSettled waits for the move.
func (t *Tenant) UpdateStream(ctx context.Context, config proto.StreamConfig) (*proto.StreamInfo, error) {
	if config.Restoring() {
		return nil, errMarkerReserved
	}
	config.ApplySeal()
	a, err := t.service.meta.UpdateStream(ctx, t.name, config)
	if err != nil {
		return nil, err
	}
	defer t.tellObservers(config.Name, StreamUpdated)
	return t.infoOnceApplied(ctx, a)
}

func (t *Tenant) infoOnceApplied(ctx context.Context, a *proto.Assignment) (*proto.StreamInfo, error) {
	info, err := t.info(ctx, a, proto.InfoOptions{}, a.Revision)
	return info, pendingIfUnavailable(err)
}

// pendingIfUnavailable is for a change that the meta group has committed: to call
// it unavailable would say that nothing was done.
func pendingIfUnavailable(err error) error {
	if proto.CodeOf(err) == proto.CodeUnavailable {
		return proto.Errorf(proto.CodeOutcomeUnknown, "%v; the change is recorded, and takes effect when the stream is back", err)
	}
	return err
}

// DeleteStream deletes a stream, its messages and its consumers.
func (t *Tenant) DeleteStream(ctx context.Context, name string) error {
	a, err := t.find(ctx, name)
	if err != nil {
		return err
	}
	err = t.deleteThis(ctx, a)
	if next := t.Stream(name); proto.CodeOf(err) == proto.CodeStreamNotFound && next != nil && next.ID != a.ID {
		return t.deleteThis(ctx, next) // this node's map was behind
	}
	return err
}

// deleteThis deletes no later stream of the same name.
func (t *Tenant) deleteThis(ctx context.Context, a *proto.Assignment) error {
	err := t.service.deleteMetered(ctx, a, t.service.meta.DeleteStreamByID)
	if err == nil {
		t.tellObservers(a.Config.Name, StreamDeleted)
	}
	return err
}

// StreamInfo describes a stream.
func (t *Tenant) StreamInfo(ctx context.Context, name string, options proto.InfoOptions) (*proto.StreamInfo, error) {
	a, err := t.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return t.info(ctx, a, options, 0)
}

func (t *Tenant) info(ctx context.Context, a *proto.Assignment, options proto.InfoOptions, minRevision uint64) (*proto.StreamInfo, error) {
	answer, err := t.remote(a).Query(ctx, wire.Query{Info: &options, MinRevision: minRevision})
	if err != nil {
		return nil, err
	}
	answer.Stream.Created = a.Created
	t.service.nameReplicas(&answer.Stream.Group)
	return answer.Stream, nil
}

// Streams returns the tenant's streams, by name.
func (t *Tenant) Streams(ctx context.Context) ([]*proto.Assignment, error) {
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	return t.service.meta.Streams(t.name), nil
}

// Mirrors names, from this node's map, the streams that mirror the origin.
func (t *Tenant) Mirrors(origin string) []string { return t.service.meta.Mirrors(t.name, origin) }

// StreamInfos describes many streams, with nil for each that is unavailable or gone.
func (t *Tenant) StreamInfos(ctx context.Context, streams []*proto.Assignment) []*proto.StreamInfo {
	return askEach(ctx, streams, func(ctx context.Context, a *proto.Assignment) (*proto.StreamInfo, error) {
		return t.info(ctx, a, proto.InfoOptions{}, 0)
	})
}

// askEach returns what ask gives for each stream, or part of one, whether or not it fails.
func askEach[S, T any](ctx context.Context, streams []S, ask func(context.Context, S) (T, error)) []T {
	ctx, cancel := context.WithTimeout(ctx, maxListWait)
	defer cancel()
	answers := make([]T, len(streams))
	var asking errgroup.Group
	asking.SetLimit(concurrentInfos)
	for i, a := range streams {
		asking.Go(func() (err error) {
			answers[i], err = ask(ctx, a)
			return err
		})
	}
	_ = asking.Wait() // each failure shows in its answer
	return answers
}

// Verify has every replica hash its messages and consumers at one log index. The
// stream takes no writes while its leader does so.
func (t *Tenant) Verify(ctx context.Context, stream string) (*proto.Verification, error) {
	a, err := t.find(ctx, stream)
	if err != nil {
		return nil, err
	}
	answer, err := t.remote(a).Query(ctx, wire.Query{Digest: true})
	if err != nil {
		return nil, err
	}
	v := &proto.Verification{Index: answer.Index, Replicas: t.hashes(ctx, a, answer.Index)}
	v.Consistent = len(v.Replicas) > 0 && !slices.ContainsFunc(v.Replicas, func(r proto.ReplicaHash) bool {
		return r.Error != "" || r.Hash != v.Replicas[0].Hash
	})
	return v, nil
}

// hashes asks joiners and leavers too. It leaves out a node that fails to answer
// because its replica has been let go in the meantime.
func (t *Tenant) hashes(ctx context.Context, a *proto.Assignment, index uint64) []proto.ReplicaHash {
	holders := cmp.Or(t.service.meta.StreamByID(a.ID), a).Holders()
	hashes := make([]proto.ReplicaHash, len(holders))
	var asking sync.WaitGroup
	for i, member := range holders {
		asking.Go(func() {
			hash, err := t.remote(a).DigestAt(ctx, member.Node(), index)
			hashes[i] = proto.ReplicaHash{Node: t.service.nodeName(member.Node()), Hash: hash}
			if err != nil {
				hashes[i].Error = err.Error()
			}
		})
	}
	asking.Wait()
	remaining := cmp.Or(t.service.meta.StreamByID(a.ID), a).Holders()
	var kept []proto.ReplicaHash
	for i, member := range holders {
		if hashes[i].Error == "" || slices.Contains(remaining, member) {
			kept = append(kept, hashes[i])
		}
	}
	return kept
}
