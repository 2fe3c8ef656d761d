// Package founding has nodes agree, once, on the cluster that they form.
//
// Agreement is single-decree Paxos on a Charter. A proposer's quorum is every
// node that it can reach, founder or not, and it waits until it reaches all
// that those nodes do. Two clusters can therefore arise only from two sets of
// nodes, each as large as expected, with no node in common and no link between.
//
// Invariants:
//   - A charter takes effect only after each founder has durably accepted it.
//   - A node that meets a member of a cluster adopts that cluster's charter.
//   - A node that is rejoining is never a founder, and adopts no other cluster's charter.
//   - A node that is unsure whether it is a founder leaves that to the seeds that it meets.
//   - A node's charter, once committed, never changes.
//   - A node mints its own member id and keeps it in its record, so a node that
//     lost the record is never taken for the founder that it was.
//
// It is not for import outside Flotilla, and may change in any release.
package founding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const recordFile = "member"

var recordFormat = vfs.Format{Magic: "FLTMMEMB", Version: 1}

// Charter is a cluster's identity, and the members that it began with.
type Charter struct {
	Cluster  proto.ClusterID `cbor:"1,keyasint"`
	Founders []Founder       `cbor:"2,keyasint"`
}

// Founder is a node as it was at the founding.
type Founder struct {
	Member proto.MemberID `cbor:"1,keyasint"`
	Name   string         `cbor:"2,keyasint"`
	Tags   []string       `cbor:"3,keyasint,omitempty"`
}

// Names reports whether member is a founder.
func (c *Charter) Names(member proto.MemberID) bool {
	return slices.ContainsFunc(c.Founders, func(f Founder) bool { return f.Member == member })
}

// ballot orders the attempts to found a cluster. No two share one.
type ballot struct {
	Round    uint64       `cbor:"1,keyasint,omitempty"`
	Proposer proto.NodeID `cbor:"2,keyasint,omitempty"`
}

func (b ballot) compare(other ballot) int {
	return cmp.Or(cmp.Compare(b.Round, other.Round), cmp.Compare(b.Proposer, other.Proposer))
}

// record is the payload of the record file.
type record struct {
	Member     proto.MemberID `cbor:"1,keyasint"`
	Promised   ballot         `cbor:"2,keyasint"`
	AcceptedAt ballot         `cbor:"3,keyasint"`
	Accepted   *Charter       `cbor:"4,keyasint,omitempty"`
	Committed  *Charter       `cbor:"5,keyasint,omitempty"`
}

// Network reaches the other nodes.
type Network interface {
	// Reachable returns the other nodes that have a working link to this one.
	Reachable() []proto.NodeID
	// Call returns what Answer gives on the other node.
	Call(ctx context.Context, to proto.NodeID, request []byte) ([]byte, error)
}

// Config describes the local node.
type Config struct {
	FS   vfs.FS
	Keys *seal.Ring
	Dir  string
	ID   proto.NodeID
	Name string
	Tags []string
	// Expect is the number of founders. With zero, the node is never one.
	Expect int
	// Among is how many nodes Expect is a majority of, if it was worked out from the
	// addresses that the node joins. It is zero if an operator chose Expect.
	Among int
	// Unsure says that those addresses may be of seeds, which found the cluster without this node.
	Unsure bool
	// HasData says that the node holds files that it makes only after its record.
	HasData bool
	Network Network
}

// Node is one node's part in the founding. It is safe for concurrent use.
type Node struct {
	config Config
	path   string
	member proto.MemberID

	mu      sync.Mutex
	record  record
	failure error
	// rejoining is the cluster that the node had, or empty if that is unknown. It is nil for a new node.
	rejoining *proto.ClusterID
	// reinstated is a charter that needs no other node's word.
	reinstated *Charter
	// deferring is set once an unsure node has met a seed. It stays so if the seed is
	// cut off, since the other seeds may then be founding the cluster.
	deferring bool
}

// Open loads the node's record, or starts one.
func Open(c Config) (*Node, error) {
	n := &Node{config: c, path: filepath.Join(c.Dir, recordFile)}
	payload, err := recordFormat.With(c.Keys).Read(c.FS, n.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && c.HasData:
		err = vfs.Damaged(n.path, "it is missing, though the files beside it are not")
	case errors.Is(err, fs.ErrNotExist):
		err = n.save(record{Member: proto.NewMemberID(c.ID)})
	case err == nil:
		if err = proto.Decode(payload, &n.record); errors.Is(err, proto.ErrNewerFormat) {
			err = fmt.Errorf("%s: %w", n.path, err)
		} else if err != nil {
			err = vfs.Damaged(n.path, "it is malformed: %v", err)
		}
	}
	if err != nil {
		return nil, err
	}
	if n.member = n.record.Member; n.member.Node() != c.ID {
		return nil, vfs.Damaged(n.path, "it belongs to node %s, and this is node %s", n.member.Node(), c.ID)
	}
	return n, nil
}

// Member returns the node's id in the meta group.
func (n *Node) Member() proto.MemberID { return n.member }

// Charter returns the committed charter, or nil.
func (n *Node) Charter() *Charter {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.record.Committed
}

// Commit makes the node a part of the cluster for good. The caller has made the
// files that a member needs, so that from now on their absence is damage.
func (n *Node) Commit(c *Charter) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.save(record{Member: n.member, Committed: c})
}

// Rejoin says that the node had a record, and has lost it. It then founds no cluster,
// and joins only the one that is named, if one is.
func (n *Node) Rejoin(cluster proto.ClusterID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rejoining = &cluster
}

// Reinstate has a rejoining node return to its cluster although no other node knows the
// charter. The founders are forgotten, which is harmless once a cluster has begun.
func (n *Node) Reinstate(cluster proto.ClusterID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reinstated = &Charter{Cluster: cluster}
}

// Err returns the failure to write the record, after which the node can do nothing.
func (n *Node) Err() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failure
}

// Rekey writes the record again, unless it is under the current key.
func (n *Node) Rekey() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if key, err := KeyOf(n.config.FS, n.config.Dir); err == nil && key == n.config.Keys.Current() {
		return nil
	}
	return n.save(n.record)
}

// KeyOf returns the key of the record in dir, or zero if that is not encrypted.
func KeyOf(fsys vfs.FS, dir string) (seal.KeyID, error) {
	return vfs.KeyOf(fsys, filepath.Join(dir, recordFile))
}

func (n *Node) save(r record) error {
	if n.failure != nil {
		return n.failure
	}
	if err := recordFormat.With(n.config.Keys).Write(n.config.FS, n.path, proto.Encode(&r)); err != nil {
		err = fmt.Errorf("write %s: %w", n.path, err)
		if !vfs.Exhausted(err) { // the next attempt starts a new file
			n.failure = err
		}
		return err
	}
	n.record = r
	return nil
}
