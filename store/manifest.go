package store

import (
	"errors"
	"fmt"
	"math"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

// The manifest's payload is CBOR. Replacing the file commits a checkpoint.
var manifestFormat = vfs.Format{Magic: "FLOTMANI", Version: 1}

const (
	// maxSegmentLength is beyond any segment that valid Options give.
	maxSegmentLength = 2 * maxSegmentBytes
	maxStateLength   = math.MaxInt32
)

// A manifest describes a checkpoint.
type manifest struct {
	Position Position      `cbor:"1,keyasint"`
	Totals   Totals        `cbor:"2,keyasint"`
	Segments []segmentInfo `cbor:"3,keyasint,omitempty"`
	Active   bool          `cbor:"4,keyasint,omitempty"` // the last segment takes appends
	Fill     int64         `cbor:"5,keyasint,omitempty"` // see Store.fill
	State    stateInfo     `cbor:"6,keyasint"`
	Owner    string        `cbor:"7,keyasint,omitempty"`
	Received bool          `cbor:"8,keyasint,omitempty"` // Receive wrote it

	key seal.KeyID // of its file
}

// fileIDs returns the ids of the files that the manifest names.
func (m *manifest) fileIDs() []uint64 {
	ids := make([]uint64, 0, len(m.Segments)+1)
	for i := range m.Segments {
		ids = append(ids, m.Segments[i].ID)
	}
	return append(ids, m.State.ID)
}

// commit makes m the durable manifest, and returns its size. The contents of
// the files that it names must be durable already. After a harmless failure the
// old manifest stands; after any other, either may.
func (d directory) commit(m *manifest) (int64, error) {
	size, err := d.draft(m)
	if err != nil {
		return 0, err
	}
	return size, d.publish()
}

// draft is the half of commit that leaves the old manifest standing.
func (d directory) draft(m *manifest) (int64, error) {
	payload := proto.Encode(m)
	sealed := manifestFormat.With(d.keys).Seal(payload)
	m.key = vfs.KeyIn(sealed)
	if err := d.write(d.join(draftName), sealed, true); err != nil {
		return 0, err
	}
	// The files' names must be durable before that of the manifest can be.
	return int64(len(payload)), harmlessIfUnopened(d.sync())
}

func (d directory) publish() error {
	if err := d.fs.Rename(d.join(draftName), d.join(manifestName)); err != nil {
		return err
	}
	return d.sync()
}

func (d directory) readManifest() (*manifest, error) {
	path := d.join(manifestName)
	sealed, err := vfs.ReadFile(d.fs, path)
	if err != nil {
		return nil, missingIsDamage(path, err)
	}
	payload, err := manifestFormat.With(d.keys).Unseal(path, sealed)
	if err != nil {
		return nil, err
	}
	m, err := decodeManifest(path, payload)
	if err == nil {
		m.key = vfs.KeyIn(sealed)
	}
	return m, err
}

func decodeManifest(path string, payload []byte) (*manifest, error) {
	m := new(manifest)
	err := proto.Decode(payload, m)
	if errors.Is(err, proto.ErrNewerFormat) {
		return nil, fmt.Errorf("%s was %w", path, err)
	}
	if err == nil {
		err = m.validate()
	}
	if err != nil {
		return nil, vfs.Damaged(path, "%v", err)
	}
	return m, nil
}

// validate checks what the store relies on, since a manifest may be a peer's.
func (m *manifest) validate() error {
	var previous segmentInfo
	var live uint64
	for _, seg := range m.Segments {
		if !seg.plausible() || seg.FirstSeq <= previous.LastSeq || seg.FirstTime < previous.LastTime {
			return fmt.Errorf("its segment of messages %d to %d is impossible", seg.FirstSeq, seg.LastSeq)
		}
		previous, live = seg, live+uint64(seg.Live)
	}
	t := m.Totals
	switch {
	case t.Messages != live:
		return fmt.Errorf("it counts %d messages, but its segments hold %d", t.Messages, live)
	case t.LastSeq < previous.LastSeq || t.LastTime < previous.LastTime || t.LastSeq > math.MaxInt64:
		return errors.New("its last message does not follow its segments")
	case t.FirstSeq > t.LastSeq+1 || live > 0 && (t.FirstSeq < m.Segments[0].FirstSeq || t.FirstSeq > m.Segments[0].LastSeq):
		return errors.New("its first message is not in its first segment")
	case m.Active && live == 0 || m.Fill < 0 || m.Fill > maxSegmentLength:
		return errors.New("its active segment is impossible")
	case m.State.Length < vfs.HeaderSize || m.State.Length > maxStateLength:
		return fmt.Errorf("its state file has an impossible length, %d", m.State.Length)
	}
	return nil
}

func (seg *segmentInfo) plausible() bool {
	return seg.FirstSeq <= seg.LastSeq && seg.FirstTime <= seg.LastTime &&
		vfs.HeaderSize < seg.Length && seg.Length <= maxSegmentLength &&
		0 < seg.Live && seg.Live <= seg.Records && int64(seg.Records) <= seg.Length/fixedHeadSize &&
		0 < seg.LiveBytes && seg.LiveBytes <= seg.Length-vfs.HeaderSize
}
