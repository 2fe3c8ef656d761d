package raftnet

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// inboxSize is far above the few calls that each peer keeps open.
const inboxSize = 32

// An Interceptor sees each incoming RPC, one at a time. pass hands it to the
// library and waits for the response. The interceptor may close the transport,
// and open another, before it returns the response.
type Interceptor func(rpc raft.RPC, pass func(raft.RPC) (any, error)) (any, error)

// Options configure a Transport.
type Options struct {
	Cluster   proto.ClusterID
	Group     Group
	Member    proto.MemberID
	Intercept Interceptor // optional
	// Term should return the member's stored term (StableStore.Term). With it, a
	// deposed leader sends nothing more: the library's goroutines outlive their
	// term, and may build a request from a log that is being overwritten.
	Term func() uint64
	// Removed, if set, ends the wait for a member that has left the group.
	Removed func(proto.MemberID) bool
}

// Transport is a raft.Transport for one life of one instance. Close it before
// awaiting the instance's shutdown, which waits for the calls parked in here.
type Transport struct {
	network  *Network
	address  Address
	options  Options
	inbox    chan incoming
	consumer chan raft.RPC
	ctx      context.Context
	cancel   context.CancelFunc
}

type incoming struct {
	rpc     raft.RPC
	request *mesh.Request
}

// Transport starts to receive RPCs for a member.
func (n *Network) Transport(options Options) *Transport {
	t := &Transport{
		network:  n,
		address:  Address{Cluster: options.Cluster, Group: options.Group, Member: options.Member},
		options:  options,
		inbox:    make(chan incoming, inboxSize),
		consumer: make(chan raft.RPC),
	}
	if t.options.Intercept == nil {
		t.options.Intercept = func(rpc raft.RPC, pass func(raft.RPC) (any, error)) (any, error) { return pass(rpc) }
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	n.add(t)
	go t.serve()
	return t
}

// Close fails every call in either direction. It cannot wait for the
// interceptor, which may be its caller.
func (t *Transport) Close() error {
	t.network.remove(t)
	t.cancel()
	return nil
}

func (t *Transport) serve() {
	pass := t.pass
	for t.ctx.Err() == nil {
		select {
		case <-t.ctx.Done():
		case in := <-t.inbox:
			if response, err := t.options.Intercept(in.rpc, pass); err != nil {
				in.request.Fail(err)
			} else {
				in.request.Reply(encodeAnswer(response))
			}
		}
	}
	for len(t.inbox) > 0 {
		(<-t.inbox).request.Fail(raft.ErrTransportShutdown)
	}
}

func (t *Transport) pass(rpc raft.RPC) (any, error) {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	select {
	case t.consumer <- rpc:
	case <-t.ctx.Done():
		return nil, raft.ErrTransportShutdown
	}
	select {
	case r := <-responses:
		return r.Response, r.Error
	case <-t.ctx.Done():
		return nil, raft.ErrTransportShutdown
	}
}

// Nominate has this transport's own instance stand for election at once,
// without a pre-vote. An instance that is a candidate already ignores it.
func (t *Transport) Nominate() error {
	_, err := t.pass(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header(t.address.Member)}})
	return err
}

// Consumer implements raft.Transport.
func (t *Transport) Consumer() <-chan raft.RPC { return t.consumer }

// LocalAddr implements raft.Transport: a member's id is its address.
func (t *Transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.address.Member) }

// EncodePeer implements raft.Transport.
func (t *Transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

// DecodePeer implements raft.Transport.
func (t *Transport) DecodePeer(b []byte) raft.ServerAddress { return raft.ServerAddress(b) }

// SetHeartbeatHandler declines the library's fast path, which runs beside
// appends and races with them (hashicorp/raft#695).
func (t *Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline is declined: batching does its job (hashicorp/raft#612).
func (t *Transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}
