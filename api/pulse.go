package api

import (
	"context"
	"sync"
	"time"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
)

// pulseService shares a lane with the streams' traffic: nothing that the cluster needs waits behind it.
var pulseService = mesh.Service{Name: "api.pulse", Lane: mesh.LaneStream}

type pulseRequest struct{ Tenant, AccountID, Stream string }

type pulseReply struct {
	Activity proto.Activity
	Backlog  proto.Backlog
}

// Pulse asks every node for the tenant's traffic, and for the lag of its consumers, or of one
// stream's. It needs no quorum, costs no log entry, and leaves out a node that is slow to answer.
func (s *Session) Pulse(ctx context.Context, stream string) (*proto.Pulse, error) {
	return look(s, rules.Inspect, stream, func() (*proto.Pulse, error) {
		return s.service.takePulse(ctx, pulseRequest{s.tenant.name, s.account.record.Load().AccountID, stream}), nil
	})
}

func (s *Service) takePulse(ctx context.Context, request pulseRequest) *proto.Pulse {
	ctx, cancel := context.WithTimeout(ctx, maxCensusWait)
	defer cancel()
	pulse, question := &proto.Pulse{Time: time.Now(), Nodes: map[proto.NodeID]proto.Activity{}}, proto.Encode(request)
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, peer := range s.meta.Peers() {
		asking.Go(func() {
			var reply pulseReply
			if body, err := s.mesh.Call(ctx, peer.ID, pulseService, question); err != nil || proto.DecodeTransient(body, &reply) != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			pulse.Nodes[peer.ID] = reply.Activity
			pulse.Backlog.Merge(&reply.Backlog)
		})
	}
	asking.Wait()
	return pulse
}

func (s *Service) servePulse(call *mesh.Request) {
	var request pulseRequest
	if err := proto.DecodeTransient(call.Body, &request); err != nil {
		call.Fail(err)
		return
	}
	reply := pulseReply{Activity: s.traffic.Activity(request.AccountID)}
	go func() { // a handler must not block, and Led gives up by itself
		for _, stream := range s.Led(s.serving) {
			if stream.Tenant == request.Tenant && (request.Stream == "" || request.Stream == stream.Name) {
				for _, consumer := range stream.Consumers {
					reply.Backlog.Add(consumer)
				}
			}
		}
		call.Reply(proto.Encode(reply))
	}()
}
