package raftnet

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
)

type kind uint8

const (
	kindAppend kind = iota + 1
	kindVote
	kindPreVote
	kindSnapshot
	kindTimeoutNow
	kindProbe // asks whether the member is running, and never reaches the library
)

// call is the head of every RPC. The entries' data, or a snapshot, follows it.
type call struct {
	To   Address
	From proto.MemberID
	Kind kind
	Term uint64
	// The entry before Entries, a candidate's last, or a snapshot's last.
	LogIndex uint64
	LogTerm  uint64

	Entries     []entryHead
	Commit      uint64
	Nominated   bool // the candidate got a TimeoutNow
	Config      []byte
	ConfigIndex uint64
}

// Fields implements proto.Packable.
func (c *call) Fields(p *proto.Coder) {
	proto.Text(p, 1, &c.To.Cluster)
	proto.Number(p, 2, &c.To.Group.Stream)
	proto.Number(p, 3, &c.To.Group.Epoch)
	proto.Text(p, 4, &c.To.Member)
	proto.Text(p, 5, &c.From)
	proto.Number(p, 6, &c.Kind)
	proto.Number(p, 7, &c.Term)
	proto.Number(p, 8, &c.LogIndex)
	proto.Number(p, 9, &c.LogTerm)
	proto.List(p, 10, &c.Entries)
	proto.Number(p, 11, &c.Commit)
	proto.Flag(p, 12, &c.Nominated)
	proto.Bytes(p, 13, &c.Config)
	proto.Number(p, 14, &c.ConfigIndex)
}

type entryHead struct {
	Term uint64
	Type raft.LogType
	Size uint64
}

// Fields implements proto.Packable.
func (e *entryHead) Fields(c *proto.Coder) {
	proto.Number(c, 1, &e.Term)
	proto.Number(c, 2, &e.Type)
	proto.Number(c, 3, &e.Size)
}

// answer is the reply to every RPC.
type answer struct {
	Term      uint64
	Yes       bool
	LastIndex uint64
	NoBackoff bool
}

// Fields implements proto.Packable.
func (a *answer) Fields(c *proto.Coder) {
	proto.Number(c, 1, &a.Term)
	proto.Flag(c, 2, &a.Yes)
	proto.Number(c, 3, &a.LastIndex)
	proto.Flag(c, 4, &a.NoBackoff)
}

func header(from proto.MemberID) raft.RPCHeader {
	id := []byte(from)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
}

func decodeRPC(sender proto.NodeID, frame []byte) (Address, raft.RPC, error) {
	var c call
	var rpc raft.RPC
	bulk, err := proto.SplitFrame(frame, &c)
	if err != nil {
		return c.To, rpc, err
	}
	if c.From.Node() != sender {
		return c.To, rpc, fmt.Errorf("node %s cannot speak for member %s", sender, c.From)
	}
	from := header(c.From)
	switch c.Kind {
	case kindAppend:
		rpc.Command, err = c.appendRequest(from, bulk)
	case kindVote:
		rpc.Command = &raft.RequestVoteRequest{
			RPCHeader: from, Term: c.Term, LastLogIndex: c.LogIndex, LastLogTerm: c.LogTerm, LeadershipTransfer: c.Nominated,
		}
	case kindPreVote:
		rpc.Command = &raft.RequestPreVoteRequest{RPCHeader: from, Term: c.Term, LastLogIndex: c.LogIndex, LastLogTerm: c.LogTerm}
	case kindSnapshot:
		rpc.Reader = bytes.NewReader(bulk)
		rpc.Command = &raft.InstallSnapshotRequest{
			RPCHeader: from, SnapshotVersion: raft.SnapshotVersionMax, Term: c.Term, Leader: from.Addr,
			LastLogIndex: c.LogIndex, LastLogTerm: c.LogTerm,
			Configuration: c.Config, ConfigurationIndex: c.ConfigIndex, Size: int64(len(bulk)),
		}
	case kindTimeoutNow:
		rpc.Command = &raft.TimeoutNowRequest{RPCHeader: from}
	case kindProbe:
	default:
		err = fmt.Errorf("unknown kind of RPC: %d", c.Kind)
	}
	return c.To, rpc, err
}

func (c *call) appendRequest(from raft.RPCHeader, bulk []byte) (*raft.AppendEntriesRequest, error) {
	request := &raft.AppendEntriesRequest{
		RPCHeader: from, Term: c.Term, PrevLogEntry: c.LogIndex, PrevLogTerm: c.LogTerm,
		Entries: make([]*raft.Log, len(c.Entries)),
		// The library would commit up to the end of the follower's log, where
		// entries of a deposed leader may remain.
		LeaderCommitIndex: min(c.Commit, c.LogIndex+uint64(len(c.Entries))),
	}
	for i, e := range c.Entries {
		if e.Size > uint64(len(bulk)) {
			return nil, errors.New("the RPC ends inside an entry")
		}
		request.Entries[i] = &raft.Log{Index: c.LogIndex + uint64(i) + 1, Term: e.Term, Type: e.Type, Data: bulk[:e.Size:e.Size]}
		bulk = bulk[e.Size:]
	}
	return request, nil
}

func encodeAnswer(response any) []byte {
	var a answer
	switch r := response.(type) {
	case *raft.AppendEntriesResponse:
		a = answer{Term: r.Term, Yes: r.Success, LastIndex: r.LastLog, NoBackoff: r.NoRetryBackoff}
	case *raft.RequestVoteResponse:
		a = answer{Term: r.Term, Yes: r.Granted}
	case *raft.RequestPreVoteResponse:
		a = answer{Term: r.Term, Yes: r.Granted}
	case *raft.InstallSnapshotResponse:
		a = answer{Term: r.Term, Yes: r.Success}
	}
	const usualSize = 16
	return proto.Pack(make([]byte, 0, usualSize), &a)
}
