package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

// Receive replaces the checkpoint in a directory with the one that a peer's
// Export sends, even an older one. No Store may be open on it, but any of its
// files may be missing or damaged.
//
// It fetches only the segments that it lacks, and keeps those that arrived whole
// for another attempt, unless the disk is full. It does not read those that the
// old manifest vouches for, but for the suspects, which come from Store.Damaged.
// Until the new checkpoint is durable, Open yields the old one; after an error
// it may yield either. To interrupt it, close the connection.
func Receive(o Options, conn io.ReadWriter, suspects ...uint64) (Position, error) {
	r := receiver{link: &link{conn: conn}}
	m, err := r.receive(o, suspects)
	if err != nil {
		if r.stock != nil {
			err = errors.Join(err, r.stock.abandon(err))
		}
		return Position{}, r.link.report(err)
	}
	return m.Position, nil
}

type receiver struct {
	link           *link
	stock          *stock
	buf, converted []byte
}

func (r *receiver) receive(o Options, suspects []uint64) (*manifest, error) {
	m, err := r.receiveManifest()
	if err != nil {
		return nil, err
	}
	if o, err = o.withDefaults(); err != nil {
		return nil, err
	}
	m.Owner, m.Received = o.Owner, true
	if r.stock, err = takeStock(o.directory(), suspects); err != nil {
		return nil, err
	}
	if err := r.stock.prepareIncoming(m); err != nil {
		return nil, err
	}
	// The peer's ids and keys mean nothing here, and its ids never become paths.
	for i := range m.Segments {
		local, err := r.obtainSegment(m.Segments[i].content)
		if err != nil {
			return nil, err
		}
		m.Segments[i].ID, m.Segments[i].protection = local.ID, local.protection
	}
	if m.State, err = r.obtainState(m); err != nil {
		return nil, err
	}
	if err := r.stock.install(m); err != nil {
		return nil, err
	}
	// The checkpoint is ours now, whether or not the peer gets to hear.
	_ = r.link.send(frameDone, nil)
	return m, nil
}

func (r *receiver) receiveManifest() (*manifest, error) {
	greeting, err := r.link.receiveData(nil, greetingSize)
	if err != nil {
		return nil, err
	}
	if _, err := transferFormat.ParseHeader("its greeting", greeting); err != nil {
		return nil, refusal(err)
	}
	length := int64(binary.LittleEndian.Uint32(greeting[vfs.HeaderSize:]))
	if length > maxManifestLength {
		return nil, fmt.Errorf("the peer's manifest has %d bytes; the limit is %d", length, maxManifestLength)
	}
	sealed, err := r.link.receiveData(nil, length)
	if err != nil {
		return nil, err
	}
	r.link.ourTurn = true
	const name = "its manifest"
	payload, err := manifestFormat.Unseal(name, sealed)
	if err != nil {
		return nil, refusal(err)
	}
	m, err := decodeManifest(name, payload)
	if err != nil {
		return nil, refusal(err)
	}
	return m, nil
}

// refusal is the error for bad data from the peer. It hides vfs.ErrDamaged,
// which would tell the caller that our own files are bad.
func refusal(err error) error {
	if errors.Is(err, proto.ErrNewerFormat) {
		return fmt.Errorf("refused the peer's checkpoint: %w", err)
	}
	return errors.New("refused the peer's checkpoint: " + err.Error())
}

// obtainSegment returns the id and the protection that the content has, or will have, here.
func (r *receiver) obtainSegment(want content) (segmentInfo, error) {
	if local, ok := r.stock.find(want); ok {
		err := r.link.send(frameHave, nil)
		r.link.ourTurn = err == nil
		return local, err
	}
	if err := r.fetch(want.Length); err != nil {
		return segmentInfo{}, err
	}
	name, dir := fmt.Sprintf("its segment of messages %d to %d", want.FirstSeq, want.LastSeq), r.stock.dir
	to, err := dir.segmentFile(segmentInfo{content: want, protection: dir.newProtection()})
	if err != nil {
		return segmentInfo{}, err
	}
	to.path = name
	data, err := plainFile(name, want).convert(r.buf, to, &r.converted)
	if err != nil {
		return segmentInfo{}, refusal(err)
	}
	tables, err := to.scan(data)
	if err != nil {
		return segmentInfo{}, refusal(err)
	}
	return r.stock.addSegment(to, data, tables)
}

func (r *receiver) obtainState(m *manifest) (stateInfo, error) {
	if err := r.fetch(m.State.Length); err != nil {
		return stateInfo{}, err
	}
	const name = "its state file"
	payload, err := verifyState(nil, name, r.buf, m.State)
	if err == nil {
		_, err = decodeState(name, payload, m)
	}
	if err != nil {
		return stateInfo{}, refusal(err)
	}
	return r.stock.dir.sealState(r.stock.newID(), payload)
}

// fetch reads the next file into r.buf.
func (r *receiver) fetch(length int64) (err error) {
	if err := r.link.send(frameWant, nil); err != nil {
		return err
	}
	r.buf, err = r.link.receiveData(r.buf, length)
	r.link.ourTurn = err == nil
	return err
}
