package jetstream

import (
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// exclusionMark starts a tag that a node must not have.
const exclusionMark = "!"

type placement struct {
	Cluster   string   `json:"cluster,omitempty"`
	Tags      []string `json:"tags,omitempty"`
	Preferred string   `json:"preferred,omitempty"`
}

// engineCluster is empty for the cluster's own name, which every node has.
func (p *placement) engineCluster(own string) string {
	if p.Cluster == own {
		return ""
	}
	return p.Cluster
}

func (p *placement) splitTags() (required, excluded []string) {
	for _, tag := range p.Tags {
		if bare, found := strings.CutPrefix(tag, exclusionMark); found {
			excluded = append(excluded, bare)
		} else {
			required = append(required, tag)
		}
	}
	return required, excluded
}

// admits reports whether the node has all that p asks for.
func (p *placement) admits(node *proto.NodeInfo, ownCluster string) bool {
	required, excluded := p.splitTags()
	if cluster := p.engineCluster(ownCluster); cluster != "" {
		required = append(required, "cluster:"+cluster)
	}
	has := func(tag string) bool { return proto.HasTag(node.Tags, tag) }
	lacks := func(tag string) bool { return !has(tag) }
	return (p.Preferred == "" || p.Preferred == node.Name) &&
		!slices.ContainsFunc(required, lacks) && !slices.ContainsFunc(excluded, has)
}

func describePlacement(c *proto.StreamConfig) placement {
	p := placement{Cluster: c.Cluster, Tags: slices.Clone(c.Tags)}
	for _, tag := range c.ExcludedTags {
		p.Tags = append(p.Tags, exclusionMark+tag)
	}
	return p
}

func (c *streamConfig) checkPlacement() error {
	switch {
	case c.Placement.Preferred != "":
		return errStreamConfig.saying("preferred server not permitted in placement")
	case slices.Contains(c.Placement.Tags, exclusionMark):
		return errStreamConfig.saying("the placement tag %q names no tag to exclude", exclusionMark)
	}
	return nil
}

// keepUnsaid carries into an update what its request could drop by accident.
// Clients replace all metadata to set one key, so only an empty value ends a
// spread; and a stream that another door confined to nodes tagged with the
// cluster's own name is shown with that name. No request can say that a stream is a queue.
func (c *streamConfig) keepUnsaid(update, old *proto.StreamConfig) {
	update.Queue = old.Queue
	if _, said := c.Metadata[spreadByKey]; !said {
		update.SpreadBy = old.SpreadBy
	}
	if c.Placement.Cluster == old.Cluster {
		update.Cluster = old.Cluster
	}
}
