package admin

import (
	"cmp"
	"net/http"

	"github.com/flotillamq/flotilla/proto"
)

const leaderHeader = "Flotilla-Leader"

type streamReply struct {
	Name      string         `json:"name"`
	Subjects  []string       `json:"subjects"`
	Leader    string         `json:"leader"`
	Messages  uint64         `json:"messages"`
	Bytes     uint64         `json:"bytes"`
	FirstSeq  uint64         `json:"first_seq"`
	LastSeq   uint64         `json:"last_seq"`
	Consumers int            `json:"consumers"`
	Replicas  []replicaReply `json:"replicas"`
}

type replicaReply struct {
	Node    string `json:"node"`
	Online  bool   `json:"online"`
	Current bool   `json:"current"`
	Lag     uint64 `json:"lag"`
}

type verifyReply struct {
	Consistent bool        `json:"consistent"`
	Index      uint64      `json:"index"`
	Replicas   []hashReply `json:"replicas"`
}

type hashReply struct {
	Node  string `json:"node"`
	Hash  string `json:"hash"`
	Error string `json:"error,omitempty"`
}

func (h handler) stream(header http.Header, r *http.Request) (any, error) {
	_, info, err := h.find(header, r)
	if err != nil {
		return nil, err
	}
	reply := streamReply{
		Name: info.Config.Name, Subjects: orEmpty(info.Config.Subjects), Leader: info.Group.Leader,
		Messages: info.State.Messages, Bytes: info.State.Bytes, FirstSeq: info.State.FirstSeq, LastSeq: info.State.LastSeq,
		Consumers: info.State.Consumers, Replicas: make([]replicaReply, len(info.Group.Replicas)),
	}
	for i, replica := range info.Group.Replicas {
		reply.Replicas[i] = replicaReply{Node: replica.Name, Online: replica.Online, Current: replica.Current, Lag: replica.Lag}
	}
	return reply, nil
}

// verify answers 200 whatever it finds: the check itself has succeeded.
func (h handler) verify(header http.Header, r *http.Request) (any, error) {
	tenant, info, err := h.find(header, r)
	if err != nil {
		return nil, err
	}
	result, err := tenant.Verify(r.Context(), info.Config.Name)
	if err != nil {
		return nil, err
	}
	reply := verifyReply{Consistent: result.Consistent, Index: result.Index, Replicas: make([]hashReply, len(result.Replicas))}
	for i, replica := range result.Replicas {
		reply.Replicas[i] = hashReply{Node: replica.Node, Hash: replica.Hash, Error: replica.Error}
	}
	return reply, nil
}

// find looks up the stream that a request is about, and names its leader in the header.
func (h handler) find(header http.Header, r *http.Request) (Tenant, *proto.StreamInfo, error) {
	name := r.PathValue("name")
	if !proto.ValidName(name) {
		return nil, nil, proto.Errorf(proto.CodeBadRequest, "%q is not a valid stream name", name)
	}
	tenantName := cmp.Or(r.URL.Query().Get("tenant"), proto.DefaultTenant)
	tenant := h.Tenant(tenantName)
	if tenant == nil {
		return nil, nil, proto.Errorf(codeTenantNotFound, "tenant %q not found", tenantName)
	}
	info, err := tenant.StreamInfo(r.Context(), name, proto.InfoOptions{})
	if err != nil {
		return nil, nil, err
	}
	if info.Group.Leader != "" {
		header.Set(leaderHeader, info.Group.Leader)
	}
	return tenant, info, nil
}
