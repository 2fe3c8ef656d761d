package raftnet

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
)

func FuzzDecodeRPC(f *testing.F) {
	for k := kindAppend; k <= kindProbe; k++ {
		c := call{From: "a.1", Kind: k, Term: 2, LogIndex: 3, LogTerm: 1, Commit: 9, Entries: []entryHead{{Term: 2, Size: 3}, {Term: 2, Size: 1}}}
		f.Add(append(proto.FrameHead(&c), "bulk"...))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		_, rpc, err := decodeRPC("a", frame)
		if err != nil || rpc.Command == nil {
			return
		}
		if from := proto.MemberID(rpc.Command.(raft.WithRPCHeader).GetRPCHeader().ID); from.Node() != "a" {
			t.Fatalf("node a spoke for member %q", from)
		}
		request, ok := rpc.Command.(*raft.AppendEntriesRequest)
		if !ok {
			return
		}
		last, size := request.PrevLogEntry, 0
		for _, e := range request.Entries {
			if last, size = last+1, size+len(e.Data); e.Index != last || size > len(frame) {
				t.Fatalf("entry %d has index %d, and ends %d bytes in", last, e.Index, size)
			}
		}
		if request.LeaderCommitIndex > last {
			t.Fatalf("the request commits up to %d, but ends at %d", request.LeaderCommitIndex, last)
		}
	})
}
