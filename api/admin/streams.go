package admin

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func listStreams(c *call, _ none) (*schema.Streams, error) {
	assignments, total, err := listPage(c, c.tenant.Streams, func(a *proto.Assignment) string { return a.Config.Name })
	if err != nil {
		return nil, err
	}
	nodes := c.session.Cluster().Nodes
	list := make([]schema.Stream, len(assignments))
	for i, info := range c.tenant.StreamInfos(c.ctx(), assignments) {
		if info == nil {
			info = leaderless(assignments[i], nodes)
		}
		list[i] = *describeStream(info, assignments[i])
	}
	return &schema.Streams{Streams: list, Total: total}, nil
}

func createStream(c *call, in schema.StreamConfig) (*schema.Stream, error) {
	config, err := newStreamConfig(in, c.session.Cluster())
	if err != nil {
		return nil, err
	}
	info, err := c.tenant.CreateStream(c.ctx(), config)
	if err != nil {
		return nil, err
	}
	location := url.URL{Path: apiPrefix + "streams/" + config.Name, RawQuery: c.query.Encode()}
	c.w.Header().Set("Location", location.String())
	c.nameLeader(info.Group.Leader)
	c.status = http.StatusCreated
	return describeStream(info, c.tenant.Stream(config.Name)), nil
}

func getStream(c *call, _ none) (*schema.Stream, error) {
	info, err := c.locate()
	if err != nil {
		return nil, err
	}
	return describeStream(info, c.tenant.Stream(c.stream)), nil
}

func patchStream(c *call, in schema.StreamPatch) (*schema.Stream, error) {
	if err := c.locateIfLed(); err != nil {
		return nil, err
	}
	// The meta group's copy is the one to change: the stream's own may be behind it.
	assignments, err := c.tenant.Streams(c.ctx())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(assignments, func(a *proto.Assignment) bool { return a.Config.Name == c.stream })
	if i < 0 {
		return nil, proto.StreamNotFound(c.stream)
	}
	config, err := patchStreamConfig(assignments[i].Config, in)
	if err != nil {
		return nil, err
	}
	if _, err := c.tenant.UpdateStream(c.ctx(), config); err != nil {
		return nil, err
	}
	return c.followChange()
}

func deleteStream(c *call, _ none) (*none, error) {
	if err := c.locateIfLed(); err != nil {
		return nil, err
	}
	return &none{}, c.tenant.DeleteStream(c.ctx(), c.stream)
}

// describeStream takes a nil assignment for a stream that has just been deleted.
func describeStream(info *proto.StreamInfo, a *proto.Assignment) *schema.Stream {
	out := &schema.Stream{
		Name: info.Config.Name, Leader: info.Group.Leader, Config: describeStreamConfig(&info.Config),
		Messages: info.State.Messages, Bytes: info.State.Bytes, FirstSeq: info.State.FirstSeq, LastSeq: info.State.LastSeq,
		Consumers: info.State.Consumers, Moving: a != nil && !a.Settled(), Replicas: make([]schema.Replica, len(info.Group.Replicas)),
		Restoring: info.Config.Restoring(), Importing: strings.HasPrefix(info.Config.Metadata[proto.RestoreMarker], proto.ImportMarker),
		Delayed: info.State.Delayed, Sources: describeSourceStates(info),
		Outbox: schema.Outbox{Letters: info.State.Outbox.Letters, Problem: info.State.Outbox.Problem, Dropped: info.State.Outbox.Dropped},
	}
	if q := info.Config.Queue; q != nil {
		out.Queue, out.QueueMode = proto.QueueName(info.Config.Name), modeOf(q)
	}
	for i, r := range info.Group.Replicas {
		out.Replicas[i] = schema.Replica{
			Node: r.Name, Leader: r.Leader, Online: r.Online, Current: r.Current, Lag: r.Lag, Joining: r.Joining, Leaving: r.Leaving,
		}
		// Either the leader or this node may be the first to hear of a move.
		out.Moving = out.Moving || r.Joining || r.Leaving
	}
	return out
}

// leaderless is what the meta group alone knows of a stream.
func leaderless(a *proto.Assignment, nodes []proto.NodeInfo) *proto.StreamInfo {
	info := &proto.StreamInfo{Config: a.Config}
	for _, m := range a.Holders() {
		r := proto.ReplicaInfo{Name: string(m.Node()), Joining: slices.Contains(a.Joining, m), Leaving: slices.Contains(a.Leaving, m)}
		if i := slices.IndexFunc(nodes, func(n proto.NodeInfo) bool { return n.ID == m.Node() }); i >= 0 {
			r.Name, r.Online = nodes[i].Name, nodes[i].Online
		}
		info.Group.Replicas = append(info.Group.Replicas, r)
	}
	return info
}
