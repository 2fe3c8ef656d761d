package state_test

import (
	"bytes"
	"errors"
	"path"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/store/vfs"
)

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

// files returns the store's files by path.
func (r *replica) files() map[string][]byte {
	names, err := r.fs.List(storeDir)
	check(r.t, err)
	files := map[string][]byte{}
	for _, name := range names {
		name = path.Join(storeDir, name)
		files[name], err = vfs.ReadFile(r.fs, name)
		check(r.t, err)
	}
	return files
}

// damage flips a bit of a stored message that has the text.
func (r *replica) damage(text string) {
	r.store.Flush()
	for name, data := range r.files() {
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			check(r.t, r.fs.FlipBit(name, int64(at), 0))
		}
	}
}

func TestAnEntryOfANewerVersionIsNotApplied(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	before := s.digest()
	_, err := s.try(&proto.Entry{Version: proto.SemanticsVersion + 1, Time: epoch + 1, Batches: s.numbered(proto.Batch{Publishes: run(on("a"))})})
	wantIs(t, err, proto.ErrNewerFormat)
	equal(t, "digest", s.digest(), before)
}

func TestABatchFromANewerReleaseIsNeverSkipped(t *testing.T) {
	unknownField := protowire.AppendVarint(protowire.AppendTag(nil, 14, protowire.VarintType), 1)
	for name, batch := range map[string]proto.Batch{
		"message field":              {Publishes: append(unknownField, run(on("a"))...)},
		"ack kind":                   {Acks: []proto.Ack{{Consumer: "c", Seq: 1, Kind: proto.Hide + 1}}},
		"ack kind, missing consumer": {Acks: []proto.Ack{{Consumer: "gone", Seq: 1, Kind: proto.Hide + 1}}},
		"ack check":                  {Acks: []proto.Ack{{Consumer: "c", Seq: 1, Check: proto.IfLatest + 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, proto.StreamConfig{})
			s.durable(filtered("c"))
			_, err := s.try(&proto.Entry{Version: proto.SemanticsVersion, Batches: s.numbered(batch)})
			wantIs(t, err, proto.ErrNewerFormat)
		})
	}
}

func TestAStateFromANewerReleaseIsNotLoaded(t *testing.T) {
	type fields = map[int]any
	for name, saved := range map[string]fields{
		"version":                     {1: proto.SemanticsVersion + 1},
		"version, with a changed row": {1: proto.SemanticsVersion + 1, 6: [][]any{{"id", 1, 2, "one more"}}},
		"field":                       {1: proto.SemanticsVersion, 99: 1},
		"field of the configuration":  {1: proto.SemanticsVersion, 2: map[string]int{"new": 1}},
		"field of a consumer":         {1: proto.SemanticsVersion, 8: []fields{{1: fields{99: 1}}}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := state.Load(newStream(t, proto.StreamConfig{}).store, proto.Encode(saved))
			wantIs(t, err, proto.ErrNewerFormat)
		})
	}
}

func TestATruncatedStateIsAnError(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	saved := s.Save().Encode()
	if _, err := state.Load(s.store, saved[:len(saved)-1]); err == nil || errors.Is(err, proto.ErrNewerFormat) {
		t.Fatalf("got error %v, want a failure to decode", err)
	}
}

func TestAPlanThatDoesNotFitTheStateIsAnError(t *testing.T) {
	for consumer, want := range map[string]string{"gone": "does not exist", "c": "has finished"} {
		s := delivered(t, proto.ConsumerConfig{})
		s.ack("c", 1)
		_, err := s.try(&proto.Entry{Version: proto.SemanticsVersion, Deliveries: []proto.Deliver{{Consumer: consumer, Seqs: []uint64{1}}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

func TestAFailedStoreFailsTheEntry(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.fs.SetCapacity(0)
	_, err := s.try(&proto.Entry{Version: proto.SemanticsVersion, Batches: s.numbered(proto.Batch{Publishes: run(withBody("a", strings.Repeat("x", 1<<16)))})})
	wantIs(t, err, syscall.ENOSPC)
	wantIs(t, s.Err(), syscall.ENOSPC)
	_, err = s.Digest()
	wantIs(t, err, syscall.ENOSPC)
}

func TestTheDigestFindsDamageBehindAnEarlierRead(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.write(proto.Batch{Publishes: run(on("a"), withBody("b", "fragile"), on("a"))})
	s.digest()
	s.damage("fragile")
	_, err := s.Digest()
	equal(t, "the code", proto.CodeOf(err), proto.CodeDamaged)
}

func TestADamagedMessageIsNeverReturned(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.durable(filtered("c"))
	s.write(proto.Batch{Publishes: run(on("a"), withBody("b", "fragile"), on("a"))})
	s.damage("fragile")
	wantDamage := func(err error) {
		t.Helper()
		damage, ok := errors.AsType[*state.Damage](err)
		if !ok {
			t.Fatalf("got error %v, want damage", err)
		}
		wantIs(t, damage.Cause, vfs.ErrDamaged)
		equal(t, "what a client is told", *proto.AsError(err), proto.Error{
			Code: proto.CodeDamaged, Message: `message 2 of stream "S" is damaged: it fails its checksum`,
		})
	}

	for _, lookup := range []proto.Lookup{{Seq: 2}, {LastOf: "b"}, {NextOf: "b"}} {
		stored, err := s.Lookup(lookup)
		wantDamage(err)
		equal(t, "message", stored, nil)
	}
	s.pull("c", 1)
	d, ok, err := s.Cursor("c").Peek()
	wantDamage(err)
	equal(t, "deliverable", ok, false)
	equal(t, "message", d.Message, proto.Message{})
	_, err = s.Digest()
	wantDamage(err)

	s.remove(2)
	s.wantPull("c", 3)
}

func TestAMalformedRefusalIsAnError(t *testing.T) {
	full := proto.Errorf(proto.CodeNoRoom, "full")
	for name, batch := range map[string]proto.Batch{
		"no error":         {Refused: &proto.Refusal{Publishes: 1}},
		"negative":         {Refused: &proto.Refusal{Publishes: -1, Err: full}},
		"too many":         {Refused: &proto.Refusal{Publishes: 1 << 30, Err: full}},
		"beside publishes": {Refused: &proto.Refusal{Publishes: 1, Err: full}, Publishes: run(on("a"))},
	} {
		s := newStream(t, proto.StreamConfig{})
		if _, err := s.try(&proto.Entry{Version: 1, Batches: s.numbered(batch)}); err == nil {
			t.Errorf("%s: the entry was applied", name)
		}
	}
}

func TestTheVersionFollowsTheAssignmentAsFarAsThisBuildGoes(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	equal(t, "a new stream's version", s.Version(), 1)
	s.assignment.Version, s.assignment.Revision = 1, 2
	equal(t, "the version in a definition", s.Changes(&s.assignment).Version, 0)

	s.assignment.Version = proto.SemanticsVersion
	s.catchUp()
	s.restart()
	equal(t, "the version", s.Version(), proto.SemanticsVersion)

	before := s.digest()
	s.assignment.Version, s.assignment.Revision = proto.SemanticsVersion+1, 3
	_, err := s.try(&proto.Entry{Version: s.Version(), Time: epoch + 1, Define: s.Changes(&s.assignment)})
	wantIs(t, err, proto.ErrNewerFormat)
	equal(t, "digest", s.digest(), before)
}

func TestAStreamsVersionRisesOnlyByADefinition(t *testing.T) {
	s := newStream(t, proto.StreamConfig{})
	s.Modernise()
	s.publish("a")
	s.assignment.Revision++
	s.catchUp()
	equal(t, "the version under a newer build", s.Version(), 1)
	s.assignment.Version = proto.SemanticsVersion + 1
	s.assignment.Revision++
	s.catchUp()
	equal(t, "the version once raised", s.Version(), proto.SemanticsVersion+1)
}
