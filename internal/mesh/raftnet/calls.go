package raftnet

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxAppendBytes caps a request, where the library only counts entries.
	maxAppendBytes = 4 << 20
	// maxSnapshotBytes fits one mesh message. Streams send theirs another way.
	maxSnapshotBytes = 60 << 20

	firstRetry = 2 * time.Millisecond
	lastRetry  = 500 * time.Millisecond
)

var errDeposed = errors.New("the term of this request has ended")

// AppendEntries implements raft.Transport. It keeps trying until the member
// answers, and parks while its node is down: after a failure the library would
// back off for seconds, and then wait for the next entry.
func (t *Transport) AppendEntries(_ raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	c := call{Kind: kindAppend, Term: request.Term, LogIndex: request.PrevLogEntry, LogTerm: request.PrevLogTerm, Commit: request.LeaderCommitIndex}
	// The library reads the request again to learn what the follower now has.
	request.Entries = withinBytes(request.Entries, maxAppendBytes)
	data := make([][]byte, len(request.Entries))
	c.Entries = make([]entryHead, len(request.Entries))
	for i, e := range request.Entries {
		c.Entries[i], data[i] = entryHead{Term: e.Term, Type: e.Type, Size: uint64(len(e.Data))}, e.Data
	}
	for pause := firstRetry; ; {
		if t.deposed(request.Term) {
			return errDeposed
		}
		if a, err := t.call(target, &c, data...); err == nil {
			*response = raft.AppendEntriesResponse{Term: a.Term, Success: a.Yes, LastLog: a.LastIndex, NoRetryBackoff: a.NoBackoff}
			return nil
		}
		if err := t.park(target, &pause, request.Term); err != nil {
			return err
		}
	}
}

func (t *Transport) deposed(term uint64) bool {
	return t.options.Term != nil && t.options.Term() != term
}

// withinBytes returns the longest prefix that fits, but at least one entry.
func withinBytes(entries []*raft.Log, room int) []*raft.Log {
	for i, e := range entries {
		if room -= len(e.Data); room < 0 && i > 0 {
			clear(entries[i:]) // or a parked call would keep them in memory
			return entries[:i]
		}
	}
	return entries
}

// park waits until the member is running and could store entries, or the term
// has ended. It asks with probes, since the entries may be megabytes.
func (t *Transport) park(target raft.ServerAddress, pause *time.Duration, term uint64) error {
	links, node := t.network.mesh, proto.MemberID(target).Node()
	working := links.Healthy
	if t.address.Group.Stream == 0 {
		working = links.Up // health is that of the streams' log, which the meta group does not use
	}
	for !t.deposed(term) {
		if t.options.Removed != nil && t.options.Removed(proto.MemberID(target)) {
			return errors.New("the member has left the group")
		}
		changed := links.Changed()
		var paused <-chan time.Time
		if working(node) {
			paused, *pause = time.After(*pause), min(2**pause, lastRetry)
		}
		select {
		case <-changed:
		case <-paused:
		case <-t.ctx.Done():
			return raft.ErrTransportShutdown
		}
		if !working(node) {
			continue
		}
		if _, err := t.call(target, &call{Kind: kindProbe}); err == nil {
			break
		}
	}
	return nil
}

// RequestVote implements raft.Transport.
func (t *Transport) RequestVote(_ raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	a, err := t.call(target, &call{
		Kind: kindVote, Term: request.Term, LogIndex: request.LastLogIndex, LogTerm: request.LastLogTerm, Nominated: request.LeadershipTransfer,
	})
	*response = raft.RequestVoteResponse{Term: a.Term, Granted: a.Yes}
	return err
}

// RequestPreVote implements raft.WithPreVote.
func (t *Transport) RequestPreVote(_ raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	a, err := t.call(target, &call{Kind: kindPreVote, Term: request.Term, LogIndex: request.LastLogIndex, LogTerm: request.LastLogTerm})
	*response = raft.RequestPreVoteResponse{Term: a.Term, Granted: a.Yes}
	return err
}

// InstallSnapshot implements raft.Transport.
func (t *Transport) InstallSnapshot(_ raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	if request.Size > maxSnapshotBytes {
		return fmt.Errorf("a snapshot of %d bytes exceeds the limit of %d", request.Size, maxSnapshotBytes)
	}
	snapshot := make([]byte, request.Size)
	if _, err := io.ReadFull(data, snapshot); err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	a, err := t.call(target, &call{
		Kind: kindSnapshot, Term: request.Term, LogIndex: request.LastLogIndex, LogTerm: request.LastLogTerm,
		Config: request.Configuration, ConfigIndex: request.ConfigurationIndex,
	}, snapshot)
	*response = raft.InstallSnapshotResponse{Term: a.Term, Success: a.Yes}
	return err
}

// TimeoutNow implements raft.Transport.
func (t *Transport) TimeoutNow(_ raft.ServerID, target raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	_, err := t.call(target, &call{Kind: kindTimeoutNow})
	return err
}

func (t *Transport) call(target raft.ServerAddress, c *call, bulk ...[]byte) (answer, error) {
	if t.ctx.Err() != nil {
		return answer{}, raft.ErrTransportShutdown
	}
	c.From, c.To = t.address.Member, t.address
	c.To.Member = proto.MemberID(target)
	parts := append([][]byte{proto.FrameHead(c)}, bulk...)
	body, err := t.network.mesh.Call(t.ctx, c.To.Member.Node(), t.address.Group.service(), parts...)
	if err != nil {
		return answer{}, err
	}
	var a answer
	if err := proto.UnpackTransient(body, &a); err != nil {
		return answer{}, err
	}
	return a, nil
}
