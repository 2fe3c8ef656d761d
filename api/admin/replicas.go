package admin

import (
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func stepDownStream(c *call, in schema.StepDown) (*schema.Leader, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	leader, err := c.tenant.StepDown(c.ctx(), c.stream, in.To)
	if err != nil {
		return nil, err
	}
	c.nameLeader(leader)
	return &schema.Leader{Leader: leader}, nil
}

// verify answers 200 whatever it finds: the check itself has succeeded.
func verify(c *call, _ none) (*proto.Verification, error) {
	if _, err := c.locate(); err != nil {
		return nil, err
	}
	return c.tenant.Verify(c.ctx(), c.stream)
}

func move(c *call, in schema.Move) (*schema.Stream, error) {
	if len(in.Nodes) == 0 {
		return nil, badRequest(`field "nodes" must name at least one node`)
	}
	if err := c.locateIfLed(); err != nil {
		return nil, err
	}
	if err := c.tenant.Move(c.ctx(), c.stream, in.Nodes); err != nil {
		return nil, err
	}
	return c.followChange()
}

func replace(c *call, in schema.Replace) (*schema.Stream, error) {
	if in.Node == "" {
		return nil, badRequest(`field "node" must name the node to replace`)
	}
	if err := c.locateIfLed(); err != nil {
		return nil, err
	}
	if err := c.tenant.ReplacePeer(c.ctx(), c.stream, in.Node, in.With); err != nil {
		return nil, err
	}
	return c.followChange()
}

func recoverStream(c *call, in schema.RecoverStream) (*schema.Stream, error) {
	if err := c.locateIfLed(); err != nil {
		return nil, err
	}
	info, err := c.tenant.Recover(c.ctx(), c.stream, in.Survivor, in.Force)
	if err != nil {
		return nil, err
	}
	c.nameLeader(info.Group.Leader)
	return describeStream(info, c.tenant.Stream(c.stream)), nil
}

// followChange describes a stream whose change is recorded, by default once its
// members have settled. It never fails as unavailable, which would say that
// nothing was done.
func (c *call) followChange() (*schema.Stream, error) {
	if !c.waits {
		c.status = http.StatusAccepted
	} else if err := c.tenant.AwaitSettled(c.ctx(), c.stream); proto.CodeOf(err) == proto.CodeUnavailable {
		return nil, proto.Errorf(proto.CodeOutcomeUnknown, "%v; the change is recorded, and goes on by itself", err)
	} else if err != nil {
		return nil, err
	}
	a := c.tenant.Stream(c.stream)
	if a == nil {
		return nil, proto.StreamNotFound(c.stream)
	}
	info, err := c.tenant.StreamInfo(c.ctx(), c.stream, proto.InfoOptions{})
	if err != nil {
		info = leaderless(a, c.session.Cluster().Nodes)
	}
	if c.waits && a.Settled() {
		settle(&info.Group)
	}
	c.nameLeader(info.Group.Leader)
	return describeStream(info, a), nil
}

// settle corrects a leader that has yet to hear that its own report of a finished
// move was committed.
func settle(group *proto.GroupInfo) {
	group.Replicas = slices.DeleteFunc(group.Replicas, func(r proto.ReplicaInfo) bool { return r.Leaving })
	for i := range group.Replicas {
		group.Replicas[i].Joining = false
	}
}
