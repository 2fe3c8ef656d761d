package api

import (
	"cmp"
	"context"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

const maxOriginBytes = 256

// Import takes one step in copying a stream from another system. All that it knows
// between steps is in the copy, so any node may take the next.
func (t *Tenant) Import(ctx context.Context, in *proto.Import) (*proto.ImportState, error) {
	switch {
	case in.Origin == "" || len(in.Origin) > maxOriginBytes:
		return nil, proto.Errorf(proto.CodeBadRequest, "an import's origin needs 1 to %d bytes", maxOriginBytes)
	case in.Config.Restoring():
		return nil, errMarkerReserved
	}
	if err := cmp.Or(checkReplicas(in.Replicas), in.Config.Validate()); err != nil {
		return nil, err
	}
	if err := t.service.meta.CatchUp(ctx); err != nil {
		return nil, err
	}
	j := &importation{Tenant: t, in: in, marker: proto.ImportMarker + in.Origin, held: t.Stream(in.Config.Name)}
	if err := j.look(ctx); err != nil {
		return nil, err
	}
	if err := j.take(ctx); err != nil {
		return nil, err
	}
	return &j.state, nil
}

// importation is one step of an import.
type importation struct {
	*Tenant
	in     *proto.Import
	marker string
	// held is the stream of that name, or nil. look sets the rest from it.
	held     *proto.Assignment
	state    proto.ImportState
	lastTime int64
}

func (j *importation) take(ctx context.Context) error {
	switch step, stage := j.in.Step, j.state.Stage; {
	case stage == proto.CopyOpen && step != proto.ImportLoad:
		return nil
	case step == proto.ImportPlan:
		_, err := j.plan(ctx)
		return err
	case step == proto.ImportBegin:
		return j.begin(ctx)
	case step != proto.ImportLoad && step != proto.ImportFinish:
		return proto.Errorf(proto.CodeBadRequest, "an import has no step %.40q", step)
	case stage != proto.CopyClosed:
		return proto.Errorf(proto.CodeConflict, "the copy of stream %q was deleted, replaced or opened during its import", j.in.Config.Name)
	case step == proto.ImportLoad:
		return j.load(ctx)
	}
	return j.finish(ctx)
}

// look works out the copy's state. It refuses an open stream that is no such copy.
func (j *importation) look(ctx context.Context) error {
	a := j.held
	if a == nil {
		j.state = proto.ImportState{Stage: proto.CopyAbsent}
		return nil
	}
	if a.Config.Restoring() && a.Config.Metadata[proto.RestoreMarker] != j.marker {
		j.state = proto.ImportState{Stage: proto.CopyForeign}
		return nil
	}
	info, err := j.info(ctx, a, proto.InfoOptions{}, a.Revision)
	if err != nil {
		return err
	}
	j.state = proto.ImportState{Stage: proto.CopyClosed, Replicas: a.Config.Replicas, Messages: info.State.Messages, LastSeq: info.State.LastSeq}
	j.lastTime = info.State.LastTime
	if a.Config.Restoring() {
		return nil
	}
	j.state.Stage = proto.CopyOpen
	return j.recognize()
}

// recognize refuses an open stream, unless it has taken in all of the original.
func (j *importation) recognize() error {
	switch name, of := j.in.Config.Name, j.held.Imported; {
	case of == nil || of.Origin != j.in.Origin:
		return proto.Errorf(proto.CodeStreamExists, "stream %q exists, and an import never overwrites one", name)
	case of.LastSeq < j.in.Tail.Seq:
		return proto.Errorf(proto.CodeStreamExists, "stream %q is already open here, but the original has taken messages since, up to sequence %d", name, j.in.Tail.Seq)
	}
	return nil
}

// diverged reports whether the original has lost messages that a closed copy holds.
// It may have given their sequences to others since.
func (j *importation) diverged(ctx context.Context) (bool, error) {
	witness := j.in.Witness
	switch {
	case j.state.LastSeq > j.in.Tail.Seq:
		return true, nil
	case witness.Seq == 0 || witness.Seq > j.state.LastSeq: // as when a replacement is repeated
		return false, nil
	}
	m, err := j.GetMessage(ctx, j.in.Config.Name, proto.Lookup{Seq: witness.Seq})
	if proto.CodeOf(err) == proto.CodeMessageNotFound {
		return true, nil
	}
	return err == nil && !witness.CopiedAs(m), err
}

// plan fits the stream to the cluster, or says why it cannot come.
func (j *importation) plan(ctx context.Context) (*arrival, error) {
	meta, a, replicas := j.service.meta, &arrival{config: j.in.Config}, j.in.Replicas
	if j.state.Stage == proto.CopyClosed {
		if diverged, err := j.diverged(ctx); err != nil {
			return nil, err
		} else if diverged {
			j.state = proto.ImportState{Stage: proto.CopyForeign}
		}
	}
	if err := cmp.Or(claimsOf(meta.Streams(j.name)).admit(&a.config), j.admitConsumers()); err != nil {
		return nil, err
	}
	if j.state.Stage == proto.CopyClosed {
		a.config.Replicas = cmp.Or(replicas, j.state.Replicas)
		if a.config.SamePlacement(&j.held.Config) {
			return a, nil // though one of its nodes may be offline
		}
	}
	err := a.place(replicas, meta.Nodes())
	j.state.Replicas = a.Replicas
	return a, err
}

func (j *importation) admitConsumers() error {
	roster := proto.NewRoster(j.in.Config)
	for i := range j.in.Consumers {
		p := &j.in.Consumers[i]
		if !proto.Plausible(p.Next, 0) {
			return proto.Errorf(proto.CodeBadRequest, "consumer %.300q has an impossible position", p.Config.Name)
		}
		if err := roster.Admit(p); err != nil {
			return err
		}
	}
	return nil
}

func (j *importation) begin(ctx context.Context) error {
	a, err := j.plan(ctx)
	if err != nil {
		return err
	}
	meta, staged := j.service.meta, a.staged(j.marker)
	if j.state.Stage == proto.CopyForeign {
		if !j.in.Replace {
			return proto.Errorf(proto.CodeConflict, "an unfinished copy of another stream has the name %q", staged.Name)
		}
		if err := j.service.abandonRestore(ctx, j.held); err != nil {
			return err
		}
	}
	if j.state.Stage == proto.CopyClosed {
		// This keeps the marker, and takes up any change to the original's configuration.
		j.held, err = meta.FinishRestore(ctx, j.name, staged, j.marker)
	} else {
		j.held, err = meta.CreateStream(ctx, j.name, staged)
	}
	if err != nil {
		return err
	}
	return j.look(ctx)
}

// load sends one part and waits for it: were a second in flight, it could be stored
// after the first was refused, and leave a hole that nothing would fill.
func (j *importation) load(ctx context.Context) error {
	part, err := j.fit(j.in.Part)
	if err != nil || part == nil {
		return err
	}
	before := j.state.LastSeq
	_, refusal := j.remote(j.held).Execute(ctx, proto.Command{Restore: part})
	if refusal != nil && proto.CodeOf(refusal) != proto.CodeBadArchive {
		return refusal
	}
	if err := j.look(ctx); err != nil {
		return err
	}
	if refusal != nil && j.state.LastSeq != before {
		return proto.Errorf(proto.CodeBusy, "an earlier attempt got to stream %q first", j.in.Config.Name)
	}
	return refusal
}

// fit returns what the copy lacks of a part, or nil.
func (j *importation) fit(p *proto.Part) (*proto.Part, error) {
	switch {
	case j.in.After > j.state.LastSeq:
		return nil, proto.Errorf(proto.CodeConflict, "the copy of stream %q ends at sequence %d, and not at %d", j.in.Config.Name, j.state.LastSeq, j.in.After)
	case p == nil:
	case len(p.Messages) > 0:
		return j.fitMessages(p.Messages)
	case len(p.Gone) > 0:
		return &proto.Part{Gone: p.Gone}, nil
	case p.Tail != nil && p.Tail.Seq <= j.state.LastSeq:
		return nil, nil
	case p.Tail != nil:
		return &proto.Part{Tail: &proto.Tail{Seq: p.Tail.Seq, Time: max(p.Tail.Time, j.lastTime)}}, nil
	}
	return nil, proto.Errorf(proto.CodeBadRequest, "an import loads messages, a tail or the messages that have gone")
}

// fitMessages raises a time that goes backwards, as the original's may between leaders.
func (j *importation) fitMessages(messages []proto.Stored) (*proto.Part, error) {
	var fresh []proto.Stored
	for _, m := range messages {
		if !m.Restorable() || !subject.Valid(m.Message.Subject) {
			return nil, proto.Errorf(proto.CodeBadRequest, "message %d of stream %q is not one that a stream can store; it has %d bytes, and the limit is %d",
				m.Seq, j.in.Config.Name, m.Message.Size(), proto.MaxMessageBytes)
		}
		if m.Seq > j.state.LastSeq {
			j.lastTime = max(j.lastTime, m.Time)
			m.Time = j.lastTime
			fresh = append(fresh, m)
		}
	}
	if len(fresh) == 0 {
		return nil, nil
	}
	return &proto.Part{Messages: fresh}, nil
}
