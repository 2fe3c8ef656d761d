package api

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/placement"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
	"github.com/flotillamq/flotilla/proto/subject"
)

// arrival is one stream of an archive, on its way into the cluster.
type arrival struct {
	proto.RestoredStream
	config proto.StreamConfig // as it is to end up
}

// cargo is all that an archive holds.
type cargo struct {
	tenants   []*proto.Tenant
	listed    []proto.RestoredTenant // the same, without their secrets
	arrivals  []*arrival
	exchanges []proto.RestoredExchange
}

// redirect gives all of it to one tenant, and creates no other.
func (c *cargo) redirect(tenant string) {
	c.tenants, c.listed = nil, nil
	for _, a := range c.arrivals {
		a.Tenant = tenant
	}
	for i := range c.exchanges {
		c.exchanges[i].Tenant = tenant
	}
}

// survey verifies a whole archive, and lists it.
func survey(ctx context.Context, from io.Reader) (*cargo, error) {
	var tenants []*proto.Tenant
	var arrivals []*arrival
	in := archive.NewReader(from)
	for {
		record, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			listing := in.Listing()
			for i, listed := range listing.Streams {
				arrivals[i].RestoredStream = listed
			}
			return &cargo{tenants, listing.Tenants, arrivals, listing.Exchanges}, nil
		case ctx.Err() != nil:
			return nil, abandoned(ctx)
		case err != nil:
			return nil, err
		case record.Tenant != nil:
			tenants = append(tenants, record.Tenant)
		case record.Stream != nil:
			arrivals = append(arrivals, &arrival{config: record.Stream.Config})
		}
	}
}

// planRestore fits the cargo to the cluster, or says why it cannot come.
func (s *Service) planRestore(ctx context.Context, c *cargo, options proto.RestoreOptions) error {
	if options.Only != "" && (len(c.arrivals) != 1 || c.arrivals[0].Name != options.Only || len(c.exchanges)+len(c.tenants) > 0) {
		return proto.Errorf(proto.CodeBadRequest, "the archive is not a backup of stream %q alone", options.Only)
	}
	if err := s.meta.CatchUp(ctx); err != nil {
		return err
	}
	tenants, err := s.planTenants(c.tenants)
	if err != nil {
		return err
	}
	claimed, nodes := map[string]*claims{}, s.meta.Nodes()
	for _, a := range c.arrivals {
		if err := tenants.check("stream", a.Name, a.Tenant); err != nil {
			return err
		}
		if claimed[a.Tenant] == nil {
			claimed[a.Tenant] = claimsOf(s.meta.Streams(a.Tenant))
		}
		if err := claimed[a.Tenant].admit(&a.config); err != nil {
			return err
		}
		if err := a.place(options.Replicas, nodes); err != nil {
			return err
		}
	}
	return s.planExchanges(c.exchanges, tenants)
}

// claims are the names and subjects that a tenant's streams have taken.
type claims struct {
	names    map[string]bool
	subjects subject.Tree[string]
}

// claimsOf leaves out the streams of unfinished restores, which may be replaced.
func claimsOf(streams []*proto.Assignment) *claims {
	c := &claims{names: map[string]bool{}}
	for _, a := range streams {
		if !a.Config.Restoring() {
			c.add(&a.Config)
		}
	}
	return c
}

func (c *claims) add(config *proto.StreamConfig) {
	c.names[config.Name] = true
	for _, pattern := range config.Subjects {
		c.subjects.Add(pattern, config.Name)
	}
}

func (c *claims) admit(config *proto.StreamConfig) error {
	if c.names[config.Name] {
		return wouldOverwrite(config.Name)
	}
	for _, pattern := range config.Subjects {
		if rivals := slices.Collect(c.subjects.Overlapping(pattern)); len(rivals) > 0 {
			return proto.Errorf(proto.CodeSubjectOverlap, "subject %q of stream %q overlaps with stream %q", pattern, config.Name, slices.Min(rivals))
		}
	}
	c.add(config)
	return nil
}

func wouldOverwrite(name string) error {
	return proto.Errorf(proto.CodeStreamExists, "stream %q exists, and a restore never overwrites one", name)
}

func checkReplicas(asked int) error {
	if asked < 0 || asked > proto.MaxReplicas {
		return proto.Errorf(proto.CodeBadRequest, "replicas must be between 1 and %d", proto.MaxReplicas)
	}
	return nil
}

// place settles the number of replicas. Zero asks for the stream's own, or as many
// as the cluster has nodes for. One that is merely offline does not lower it.
func (a *arrival) place(replicas int, nodes []placement.Node) error {
	request := placement.RequestFor(&a.config)
	if replicas > 0 {
		request.Replicas = replicas
	} else {
		request.Replicas = mostReplicas(request, nodes)
	}
	a.Replicas, a.config.Replicas = request.Replicas, request.Replicas
	if _, err := placement.Choose(request, nodes); err != nil {
		return proto.Errorf(proto.CodeOf(err), "%v; nothing was changed: add or tag nodes, or ask for fewer replicas", err)
	}
	return a.config.Validate() // not every setting suits any number
}

func mostReplicas(request placement.Request, nodes []placement.Node) int {
	const ample = 1 << 50
	ideal := slices.Clone(nodes)
	for i := range ideal {
		ideal[i].Online, ideal[i].FreeBytes = true, ample
	}
	for ; request.Replicas > 1; request.Replicas-- {
		if _, err := placement.Choose(request, ideal); err == nil {
			break
		}
	}
	return request.Replicas
}

// staged is the configuration under which the stream is filled. It keeps what an
// update could not change; the marker suspends retention by interest. It has no limits,
// because an import may for a while hold messages that its original has let go.
func (a *arrival) staged(restoreID string) proto.StreamConfig {
	c := a.config
	c.Subjects, c.MaxAge, c.AllowDirect, c.FirstSeq = nil, 0, false, 0
	c.MaxMessages, c.MaxBytes, c.MaxPerSubject, c.DiscardNewPerSubject = 0, 0, 0, false
	c.LiftConsumerLimits()
	c.Metadata = map[string]string{proto.RestoreMarker: restoreID}
	maps.Copy(c.Metadata, a.config.Metadata)
	return c
}
