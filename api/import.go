package api

import (
	"cmp"
	"context"
	"slices"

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
	j := &importation{Tenant: t, in: in, marker: "import " + in.Origin, held: t.Stream(in.Config.Name)}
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
		_, err := j.plan()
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
	return j.recognize(ctx, info)
}

// recognize refuses an open stream, unless it has taken in all of the original. An
// import leaves no mark on it, since a client that creates the stream again must find
// the configuration that it knows. But only a copy has the original's last time, or
// a message that is older than the stream itself.
func (j *importation) recognize(ctx context.Context, info *proto.StreamInfo) error {
	name, have, tail := info.Config.Name, &info.State, &j.in.Tail
	switch {
	case have.LastSeq == tail.Seq && (have.LastTime == tail.Time || have.Messages == 0):
		return nil
	case have.Messages == 0 || have.FirstTime >= info.Created:
		return proto.Errorf(proto.CodeStreamExists, "stream %q exists, and an import never overwrites one", name)
	case have.LastSeq >= tail.Seq && j.in.Step != proto.ImportPlan:
		return nil // the plan found it closed, so this run has opened it
	case have.LastSeq >= tail.Seq:
		// Both may have gone on from where the copy was opened.
		last, err := j.GetMessage(ctx, name, proto.Lookup{Seq: tail.Seq})
		if tail.Seq == 0 || proto.CodeOf(err) == proto.CodeMessageNotFound {
			return nil
		} else if err != nil || last.Time == tail.Time {
			return err
		}
	}
	return proto.Errorf(proto.CodeStreamExists, "stream %q is already open here, but the original has taken messages since, up to sequence %d", name, tail.Seq)
}

// plan fits the stream to the cluster, or says why it cannot come.
func (j *importation) plan() (*arrival, error) {
	meta, a, replicas := j.service.meta, &arrival{config: j.in.Config}, j.in.Replicas
	if j.state.Stage == proto.CopyClosed && j.state.LastSeq > j.in.Tail.Seq {
		j.state = proto.ImportState{Stage: proto.CopyForeign} // the original has been set back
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
	stream := j.in.Config
	stream.LiftConsumerLimits()
	stream.Subjects = nil // they may have grown to cover a deliver subject
	var rivals []*proto.ConsumerConfig
	for i := range j.in.Consumers {
		p := &j.in.Consumers[i]
		if !p.Config.Durable || p.LastSeq >= p.Next || !proto.Plausible(p.Next, 0) {
			return proto.Errorf(proto.CodeBadRequest, "consumer %.300q is not durable, or has an impossible position", p.Config.Name)
		}
		if _, err := p.Config.Admit(proto.CreateOnly, &stream, slices.Values(rivals)); err != nil {
			return proto.Errorf(proto.CodeOf(err), "consumer %.300q: %v", p.Config.Name, err)
		}
		// Only in a work queue can consumers conflict, and comparing them all is quadratic.
		if stream.Retention == proto.RetainWorkQueue {
			rivals = append(rivals, &p.Config)
		}
	}
	return nil
}

func (j *importation) begin(ctx context.Context) error {
	a, err := j.plan()
	if err != nil {
		return err
	}
	meta, staged := j.service.meta, a.staged(j.marker)
	if j.state.Stage == proto.CopyForeign {
		if !j.in.Replace {
			return proto.Errorf(proto.CodeConflict, "an unfinished copy of another stream has the name %q", staged.Name)
		}
		if err := meta.AbandonRestore(ctx, j.held); err != nil {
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
