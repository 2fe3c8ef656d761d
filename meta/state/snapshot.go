package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

// An encoded snapshot is:
//
//	version   uint16, little-endian
//	body      one S2 block, which holds a Snapshot as JSON
//	checksum  uint32, little-endian: CRC-32C of the version and the body
const (
	snapshotVersion = 1
	versionSize     = 2
	checksumSize    = 4
	maxTextBytes    = 4 * maxMapBytes
)

const snapshotName = "the meta snapshot"

// Snapshot is the state at one index. Later entries do not disturb it.
type Snapshot struct {
	Applied   uint64              `json:"applied"`
	Revision  uint64              `json:"revision"`
	Peers     []Peer              `json:"peers,omitempty"`
	Draining  []proto.NodeID      `json:"draining,omitempty"`
	Removed   []proto.NodeID      `json:"removed,omitempty"`
	Voters    Voters              `json:"voters"`
	Streams   []*proto.Assignment `json:"streams,omitempty"`
	Receipts  []receipt           `json:"receipts,omitempty"`
	Forgotten uint64              `json:"forgotten,omitempty"`
	Version   uint32              `json:"version,omitempty"`
	Gaps      []gap               `json:"gaps,omitempty"`

	Doubts    map[proto.StreamID][]proto.MemberID `json:"doubts,omitempty"`
	Exchanges map[string][]*proto.Exchange        `json:"exchanges,omitempty"` // by tenant

	Tenants    []*proto.Tenant `json:"tenants,omitempty"`
	Tombstones []tombstone     `json:"tombstones,omitempty"`
	Closed     bool            `json:"closed,omitempty"`
}

// Snapshot captures the state. It copies pointers, and leaves the work to Encode.
func (s *State) Snapshot() *Snapshot {
	return &Snapshot{
		Applied:   s.applied,
		Revision:  s.revision,
		Peers:     s.Peers(),
		Draining:  slices.Sorted(maps.Keys(s.draining)),
		Removed:   slices.Clone(s.removed),
		Voters:    s.voters,
		Streams:   slices.SortedFunc(s.All(), func(a, b *proto.Assignment) int { return cmp.Compare(a.ID, b.ID) }),
		Receipts:  slices.Clone(s.receipts.inOrder),
		Forgotten: s.receipts.forgotten,
		Version:   s.version,
		Gaps:      slices.Clone(s.gaps),
		Doubts:    maps.Clone(s.doubts),
		Exchanges: s.AllExchanges(),

		Tenants:    s.Tenants(),
		Tombstones: slices.Clone(s.tombstones),
		Closed:     s.Closed(),
	}
}

// Encode returns the snapshot as it is stored and sent.
func (snap *Snapshot) Encode() []byte { return pack(marshal(snap)) }

func pack(text []byte) []byte {
	b := binary.LittleEndian.AppendUint16(nil, snapshotVersion)
	b = append(b, s2.Encode(nil, text)...) //nolint:staticcheck // deprecated for new formats, but S2 is this one's
	return binary.LittleEndian.AppendUint32(b, vfs.Checksum(0, b))
}

func unpack(b []byte) ([]byte, error) {
	end := len(b) - checksumSize
	if end < versionSize {
		return nil, vfs.Damaged(snapshotName, "it is truncated to %d bytes", len(b))
	}
	switch version := binary.LittleEndian.Uint16(b); {
	case version > snapshotVersion:
		return nil, fmt.Errorf("%s was %w: version %d, but this release knows up to %d",
			snapshotName, proto.ErrNewerFormat, version, snapshotVersion)
	case binary.LittleEndian.Uint32(b[end:]) != vfs.Checksum(0, b[:end]):
		return nil, vfs.Damaged(snapshotName, "it is truncated or altered, and fails its checksum")
	}
	if size, err := s2.DecodedLen(b[versionSize:end]); err != nil || size > maxTextBytes {
		return nil, vfs.Damaged(snapshotName, "it states an impossible length")
	}
	text, err := s2.Decode(nil, b[versionSize:end])
	if err != nil {
		return nil, vfs.Damaged(snapshotName, "it does not decompress: %v", err)
	}
	return text, nil
}

// Restore returns the state in an encoded snapshot. It fails with
// vfs.ErrDamaged or proto.ErrNewerFormat.
func Restore(encoded []byte) (*State, error) {
	text, err := unpack(encoded)
	if err != nil {
		return nil, err
	}
	var snap Snapshot
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&snap); err != nil {
		// The checksum held, so this is what its writer meant.
		return nil, fmt.Errorf("%s was %w: %w", snapshotName, proto.ErrNewerFormat, err)
	}
	if err := CheckVersion(snap.Version); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(snap.Streams, incomplete) {
		return nil, vfs.Damaged(snapshotName, "a stream or a consumer is missing from it")
	}
	if slices.Contains(snap.Tenants, nil) {
		return nil, vfs.Damaged(snapshotName, "a tenant is missing from it")
	}
	for _, exchanges := range snap.Exchanges {
		if slices.Contains(exchanges, nil) {
			return nil, vfs.Damaged(snapshotName, "an exchange is missing from it")
		}
	}
	return snap.state(), nil
}

func incomplete(a *proto.Assignment) bool {
	return a == nil || slices.Contains(slices.Collect(maps.Values(a.Consumers)), nil)
}

func (snap *Snapshot) state() *State {
	s := New()
	s.version, s.gaps, s.tombstones = snap.Version, snap.Gaps, snap.Tombstones
	maps.Copy(s.doubts, snap.Doubts)
	s.applied, s.revision, s.removed, s.voters = snap.Applied, snap.Revision, snap.Removed, snap.Voters
	for _, p := range snap.Peers {
		s.peers[p.Member.Node()] = p
	}
	for _, node := range snap.Draining {
		s.draining[node] = true
	}
	s.registry.closed = snap.Closed
	for _, t := range snap.Tenants {
		s.registry.insert(t)
		s.count("", tenantUsage(t))
	}
	for _, a := range snap.Streams {
		s.insert(a)
		s.count(a.Tenant, totalUsage(a))
	}
	for tenant, exchanges := range snap.Exchanges {
		for _, e := range exchanges {
			s.restoreExchange(tenant, e)
		}
	}
	for _, r := range snap.Receipts {
		s.receipts.add(r)
	}
	s.receipts.forgotten = snap.Forgotten
	s.journal = journal{after: s.applied} // a snapshot does not say what was deleted
	return s
}
