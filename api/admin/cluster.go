package admin

import (
	"net/http"

	"github.com/flotillamq/flotilla/proto"
)

// The replies are types of their own, so that a change to the engine's types
// cannot change the API. Their lists are never null.

type probeReply struct {
	Status string `json:"status"`
}

type clusterReply struct {
	ID     proto.ClusterID `json:"id"`
	Leader string          `json:"leader"`
	Nodes  []nodeReply     `json:"nodes"`
}

type nodeReply struct {
	ID        proto.NodeID    `json:"id"`
	Name      string          `json:"name"`
	Online    bool            `json:"online"`
	Tags      []string        `json:"tags"`
	Addresses proto.Addresses `json:"addresses"`
}

// live consults nothing: restarting a node does not bring back a lost quorum.
func (handler) live(http.Header, *http.Request) (any, error) {
	return probeReply{Status: "live"}, nil
}

func (h handler) ready(http.Header, *http.Request) (any, error) {
	if err := h.Service.Ready(); err != nil {
		return nil, proto.Errorf(codeNotReady, "%v", err)
	}
	return probeReply{Status: "ready"}, nil
}

func (h handler) cluster(http.Header, *http.Request) (any, error) {
	info := h.Service.Cluster()
	reply := clusterReply{ID: info.ID, Leader: info.Leader, Nodes: make([]nodeReply, len(info.Nodes))}
	for i, n := range info.Nodes {
		reply.Nodes[i] = nodeReply{ID: n.ID, Name: n.Name, Online: n.Online, Tags: orEmpty(n.Tags), Addresses: n.Addresses}
	}
	return reply, nil
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
