package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// replicas are a leader at index 2, with five full segments and a part, and the
// disk of a follower that stopped at index 1, with two and a part.
type replicas struct {
	leader           *Store
	leaderFS, behind *faultfs.FS
	export           *Export
	images           map[uint64]image
}

const leaderMessages, sharedMessages = 33, 12

func newReplicas(t fataler) replicas {
	r := replicas{leaderFS: faultfs.New(1), behind: faultfs.New(2)}
	follower := mustCreate(t, small(r.behind))
	appendNumbered(follower, 15)
	checkpoint(t, follower, 1)
	r.images = map[uint64]image{1: imageOf(t, follower)}
	check(t, follower.Close())

	r.leader = mustCreate(t, small(r.leaderFS))
	appendNumbered(r.leader, leaderMessages)
	r.leader.Remove(4)
	checkpoint(t, r.leader, 2)
	r.images[2], r.export = imageOf(t, r.leader), r.leader.Export()
	return r
}

func TestReceiveTakesOnlyWhatItLacks(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*testing.T, *faultfs.FS) error
		saved int
	}{
		"intact":       {func(*testing.T, *faultfs.FS) error { return nil }, sharedMessages},
		"no directory": {func(_ *testing.T, fs *faultfs.FS) error { return fs.RemoveAll("/streams") }, 0},
		"damaged manifest": {func(t *testing.T, fs *faultfs.FS) error {
			return fs.FlipBit(filesOf(t, fs, manifestName)[0], 60, 0)
		}, sharedMessages},
		"damaged segment, no manifest": {func(t *testing.T, fs *faultfs.FS) error {
			return errors.Join(fs.FlipBit(filesOf(t, fs, segmentSuffix)[0], 200, 0), fs.RemoveAll(filesOf(t, fs, manifestName)[0]))
		}, sharedMessages - 6},
		"damaged header": {func(t *testing.T, fs *faultfs.FS) error {
			return fs.FlipBit(filesOf(t, fs, segmentSuffix)[0], 20, 0)
		}, sharedMessages - 6},
		"short segment": {func(t *testing.T, fs *faultfs.FS) error {
			truncate(t, fs, filesOf(t, fs, segmentSuffix)[0], 200)
			return nil
		}, sharedMessages - 6},
		"missing segment": {func(t *testing.T, fs *faultfs.FS) error {
			return fs.RemoveAll(filesOf(t, fs, segmentSuffix)[1])
		}, sharedMessages - 6},
		"other bodies": {func(t *testing.T, fs *faultfs.FS) error {
			s := mustCreate(t, small(fs))
			for seq := range uint64(15) {
				m := numbered(seq + 1)
				m.Body[1]++
				s.Append(m, int64(seq+1))
			}
			checkpoint(t, s, 1)
			return s.Close()
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplicas(t)
			check(t, c.spoil(t, r.behind))
			equal(t, "messages sent", mustTransfer(t, r.export, small(r.behind)).bodies(), leaderMessages-c.saved)
			wantNoStrays(t, r.behind)
			equal(t, "index", wantCheckpoint(t, r.behind, r.images), 2)
		})
	}
}

func TestReceiveDoesNotReadWhatItsManifestVouchesFor(t *testing.T) {
	disk := &meter{FS: faultfs.New(2)}
	export := newReplicas(t).export
	mustTransfer(t, export, small(disk))
	want := sizeOf(t, disk, filesOf(t, disk, manifestName)[0]) + int64(len(export.manifest.Segments))*vfs.HeaderSize
	disk.bytes.Store(0)
	equal(t, "messages sent", mustTransfer(t, export, small(disk)).bodies(), 0)
	equal(t, "bytes read", disk.bytes.Load(), want)
}

func TestEverySegmentFileHasItsOwnSalt(t *testing.T) {
	r := newReplicas(t)
	mustTransfer(t, r.export, small(r.behind))
	salts := make(map[vfs.Salt]bool)
	for _, fs := range []vfs.FS{r.leaderFS, r.behind} {
		for _, path := range filesOf(t, fs, segmentSuffix) {
			data, err := vfs.ReadFile(fs, path)
			check(t, err)
			salt, err := segmentFormat.ParseHeader(path, data)
			check(t, err)
			salts[salt] = true
		}
	}
	equal(t, "salts", len(salts), 2*len(r.export.manifest.Segments))
}

// One replica alone checkpoints after an erasure, which cuts its segment short,
// and then restarts. Later segments must line up again.
func TestReplicasCutSegmentsAlike(t *testing.T) {
	behind := faultfs.New(2)
	leader, follower := mustCreate(t, small(faultfs.New(1))), mustCreate(t, small(behind))
	for _, s := range []*Store{leader, follower} {
		appendNumbered(s, 3)
		s.Erase(2)
	}
	checkpoint(t, follower, 1)
	check(t, follower.Close())
	follower = mustOpen(t, small(behind))
	for _, s := range []*Store{leader, follower} {
		appendNumbered(s, 30)
		checkpoint(t, s, 2)
	}
	check(t, follower.Close())
	equal(t, "messages sent", mustTransfer(t, leader.Export(), small(behind)).bodies(), 5)
}

func TestInterruptedReceiveResumes(t *testing.T) {
	r := newReplicas(t)
	whole := mustTransfer(t, r.export, small(r.behind.PowerCut()))
	for cutAt := 1; cutAt < len(whole.sent); cutAt += 41 {
		fs := r.behind.PowerCut()
		_, sendErr, receiveErr := transfer(r.export, small(fs), &tap{cutAt: cutAt})
		wantError(t, sendErr, io.ErrClosedPipe)
		wantError(t, receiveErr, nil, "receive from the peer")

		fs = fs.PowerCut()
		s := mustOpen(t, small(fs))
		equal(t, "contents in between", imageOf(t, s), r.images[1])
		checkpoint(t, s, 1)
		check(t, s.Close())

		arrived := (&tap{sent: whole.sent[:cutAt]}).bodies()
		if again := mustTransfer(t, r.export, small(fs)).bodies(); arrived+again > whole.bodies()+6 {
			t.Fatalf("%d messages arrived, and then %d more, of %d", arrived, again, whole.bodies())
		}
		equal(t, "index", wantCheckpoint(t, fs, r.images), 2)
	}
}

func TestPowerCutAnywhereInReceive(t *testing.T) {
	skipIfShort(t)
	r := newReplicas(t)
	during, after := cutEverywhere(r.behind, func() { mustTransfer(t, r.export, small(r.behind)) })
	seen := make(map[uint64]bool)
	for i, disk := range during {
		if i%2 == 0 { // as Open would tidy up, half go straight to another attempt
			mustTransfer(t, r.export, small(disk))
			equal(t, "index after another attempt", wantCheckpoint(t, disk, r.images), 2)
		} else {
			seen[wantCheckpoint(t, disk, r.images)] = true
		}
	}
	equal(t, "checkpoints seen", len(seen), 2)
	for _, disk := range after {
		equal(t, "index after Receive", wantCheckpoint(t, disk, r.images), 2)
	}
}

func TestFileLargerThanAFrame(t *testing.T) {
	s, to := mustCreate(t, small(faultfs.New(1))), small(faultfs.New(2))
	s.Append(&proto.Message{Subject: "large", Body: bytes.Repeat([]byte("12345"), maxFrameBytes)}, 1)
	at, state := Position{Index: 1, Term: 2, ConfigIndex: 3, Config: []byte("peers")}, bytes.Repeat([]byte("abc"), maxFrameBytes)
	c := s.BeginCheckpoint(at)
	check(t, c.Write(state))
	c.Finish()
	if c.Cost() < int64(len(state)) {
		t.Errorf("a checkpoint with %d bytes of state cost %d", len(state), c.Cost())
	}
	mustTransfer(t, s.Export(), to)
	replica, gotAt, gotState, err := Open(to)
	check(t, err)
	equal(t, "position", gotAt, at)
	equal(t, "state", gotState, state)
	equal(t, "contents", imageOf(t, replica), imageOf(t, s))
}

func TestExportKeepsItsFiles(t *testing.T) {
	r := newReplicas(t)
	appendNumbered(r.leader, 2)
	r.leader.Clear()
	checkpoint(t, r.leader, 3)
	mustTransfer(t, r.export, small(r.behind))
	equal(t, "index", wantCheckpoint(t, r.behind, r.images), 2)

	r.export.Close()
	wantNoStrays(t, r.leaderFS)
	_, sendErr, _ := transfer(r.export, small(r.behind), new(tap))
	wantError(t, sendErr, errExportClosed)
}

func TestLateExportLeavesTheNextStoreAlone(t *testing.T) {
	r := newReplicas(t)
	r.leader.Clear()
	checkpoint(t, r.leader, 3)
	check(t, r.leader.Close())
	next := mustCreate(t, small(r.leaderFS))
	appendNumbered(next, 20)
	checkpoint(t, next, 1)
	r.export.Close()
	wantCheckpoint(t, r.leaderFS, map[uint64]image{1: imageOf(t, next)})
}

// wantPeersFault checks that an error does not blame this side's files.
func wantPeersFault(t *testing.T, err error, words ...string) {
	t.Helper()
	wantError(t, err, nil, words...)
	if errors.Is(err, vfs.ErrDamaged) {
		t.Fatalf("the peer's fault was taken for our damage: %v", err)
	}
}

func TestEachSideLearnsOfTheOthersFailure(t *testing.T) {
	r := newReplicas(t)
	full := r.behind.PowerCut()
	full.SetCapacity(full.Used() + 200)
	_, sendErr, receiveErr := transfer(r.export, small(full), new(tap))
	wantError(t, receiveErr, syscall.ENOSPC)
	wantPeersFault(t, sendErr, "gave up", syscall.ENOSPC.Error())

	path, offset := search(t, r.leaderFS, numbered(20).Body)
	check(t, r.leaderFS.FlipBit(path, offset+20, 0))
	via := new(tap)
	_, sendErr, receiveErr = transfer(r.export, small(r.behind), via)
	wantError(t, sendErr, vfs.ErrDamaged, path)
	wantPeersFault(t, receiveErr, "gave up", path)
	equal(t, "messages sent before the damaged segment", via.bodies(), 6)
	equal(t, "index", wantCheckpoint(t, r.behind, r.images), 1)
}

func TestReceiveLeavesANewerStoreAlone(t *testing.T) {
	r := newReplicas(t)
	newer := vfs.Format{Magic: manifestFormat.Magic, Version: 2}
	check(t, newer.Write(r.behind, filesOf(t, r.behind, manifestName)[0], nil))
	before := filesOf(t, r.behind, "")
	_, _, err := transfer(r.export, small(r.behind), new(tap))
	wantNewer(t, err)
	equal(t, "files", filesOf(t, r.behind, ""), before)
}

// replay is a peer that says its piece, whatever it is told.
func replay(script []byte) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(script), io.Discard}
}

func TestReceiveRefusesAnyChangedByte(t *testing.T) {
	skipIfShort(t)
	r := newReplicas(t)
	script := mustTransfer(t, r.export, small(r.behind.PowerCut())).sent
	for i := range script {
		fs := r.behind.PowerCut()
		script[i] ^= 0x10
		_, err := Receive(small(fs), replay(script))
		script[i] ^= 0x10
		wantPeersFault(t, err, "peer")
		equal(t, "totals", mustOpen(t, small(fs)).Totals(), r.images[1].Totals)
	}
	_, err := Receive(small(r.behind), replay(script))
	check(t, err)
}

// opening returns what a sender says first.
func opening(format vfs.Format, length int, sealed []byte) []byte {
	var script bytes.Buffer
	l := link{conn: &script}
	_ = l.sendData(binary.LittleEndian.AppendUint32(format.AppendHeader(nil, vfs.Salt{}), uint32(length)))
	_ = l.sendData(sealed)
	return script.Bytes()
}

func TestReceiveRefusesAnImpossibleOffer(t *testing.T) {
	honest := proto.Encode(newReplicas(t).export.manifest)
	for name, spoil := range map[string]func(*manifest){
		"huge segment":       func(m *manifest) { m.Segments[0].Length = 1 << 40 },
		"negative length":    func(m *manifest) { m.Segments[0].Length = -1 },
		"too many records":   func(m *manifest) { m.Segments[0].Records = 1 << 30 },
		"overlap":            func(m *manifest) { m.Segments[1].FirstSeq-- },
		"time runs backward": func(m *manifest) { m.Segments[1].FirstTime = 0 },
		"miscounted":         func(m *manifest) { m.Totals.Messages++ },
		"last too early":     func(m *manifest) { m.Totals.LastSeq-- },
		"last too late":      func(m *manifest) { m.Totals.LastSeq = math.MaxUint64 },
		"first too late":     func(m *manifest) { m.Totals.FirstSeq = 20 },
		"nothing is active":  func(m *manifest) { m.Segments, m.Totals = nil, Totals{} },
		"huge state":         func(m *manifest) { m.State.Length = 1 << 40 },
	} {
		t.Run(name, func(t *testing.T) {
			m, err := decodeManifest("honest", honest)
			check(t, err)
			spoil(m)
			fs, sealed := faultfs.New(1), manifestFormat.Seal(proto.Encode(m))
			_, err = Receive(small(fs), replay(opening(transferFormat, len(sealed), sealed)))
			wantPeersFault(t, err, "refused", "manifest")
			equal(t, "bytes written", fs.Used(), 0)
		})
	}
	_, err := Receive(small(faultfs.New(1)), replay(opening(transferFormat, maxManifestLength+1, nil)))
	wantPeersFault(t, err, "limit")
	_, err = Receive(small(faultfs.New(1)), replay(opening(vfs.Format{Magic: transferFormat.Magic, Version: 2}, 0, nil)))
	wantNewer(t, err)
}

func TestSendRefusesAnUnexpectedAnswer(t *testing.T) {
	err := newReplicas(t).export.Send(replay([]byte{byte(frameDone), 0, 0, 0, 0}))
	wantPeersFault(t, err, "unexpected frame")
}
