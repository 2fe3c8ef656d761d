package admin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/flotillamq/flotilla/api/rules"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// call is one request being served.
type call struct {
	*door
	session Session // nil for a probe
	w       http.ResponseWriter
	r       *http.Request
	status  int // of the reply, unless it fails
	meter   httpguard.Meter

	// admit sets these.
	query            url.Values
	tenant           Tenant
	stream, consumer string // the path's, if it has them
	wantsRedirect    bool
	waits            bool // for a change of members to settle
}

func (c *call) ctx() context.Context { return c.r.Context() }

// admit checks the client's rights, and then what the routes have in common.
func (c *call) admit(rt route) (err error) {
	if err := c.session.Allow(rt.action); err != nil {
		return err
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return badRequest("the query is malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		if name != "tenant" && !slices.Contains(rt.query, name) {
			return badRequest("unknown query parameter %.100q", name)
		}
		if len(c.query[name]) > 1 {
			return badRequest("query parameter %q is given twice", name)
		}
	}
	c.stream, c.consumer = c.r.PathValue("stream"), c.r.PathValue("consumer")
	if err := cmp.Or(checkName("stream", c.stream), checkName("consumer", c.consumer)); err != nil {
		return err
	}
	if c.wantsRedirect, err = parseBool("header "+schema.RedirectHeader, c.r.Header.Get(schema.RedirectHeader), false); err != nil {
		return err
	}
	if c.waits, err = parseBool("wait", c.query.Get("wait"), true); err != nil {
		return err
	}
	who := c.session.Identity()
	tenant := cmp.Or(c.query.Get("tenant"), who.Tenant)
	// The guests of an open cluster are its administrators, and have nobody to leave room for.
	if c.meter.Room = c.bodies.Share(tenant); who.Anonymous() && who.Rights.Cluster {
		c.meter.Room = c.bodies.Whole()
	}
	if rt.action == rules.ReadAudit {
		return nil // its tenant is a filter, and may have been deleted
	}
	c.tenant, err = c.session.Within(c.ctx(), tenant)
	return err
}

// turnAway refuses a request whose body has not been read. The server would wait for some of
// that before it replied, to keep the connection.
func (c *call) turnAway(err error) {
	if c.r.ContentLength < 0 || c.r.ContentLength > httpguard.UnmeteredBytes {
		c.w.Header().Set("Connection", "close")
	}
	refuse(c.w, err)
}

// checkName lets an absent name pass.
func checkName(kind, name string) error {
	if name != "" && !proto.ValidName(name) {
		return badRequest("%.300q is not a valid %s name", name, kind)
	}
	return nil
}

func parseBool(what, text string, absent bool) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(text, strconv.FormatBool(absent)))
	if err != nil {
		return false, badRequest("%s must be true or false, not %.100q", what, text)
	}
	return value, nil
}

func parseNumber(what, text string, least, most uint64) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, badRequest("%s must be a whole number from %d to %d, not %.100q", what, least, most, text)
	}
	return n, nil
}

// number reads a query parameter.
func (c *call) number(name string, absent, least, most uint64) (uint64, error) {
	if text := c.query.Get(name); text != "" {
		return parseNumber(name, text, least, most)
	}
	return absent, nil
}

// locate asks the leader of the call's stream to describe it, and names that
// leader in the reply. It fails with CodeRedirect if the client is to go there.
func (c *call) locate() (*proto.StreamInfo, error) {
	info, err := c.tenant.StreamInfo(c.ctx(), c.stream, proto.InfoOptions{})
	if err != nil {
		return nil, err
	}
	leader := info.Group.Leader
	c.nameLeader(leader)
	if !c.wantsRedirect || leader == c.Node.Self().Name {
		return info, nil
	}
	address := c.operatorAddress(leader)
	if address == "" {
		return info, nil // it has no listener, so forwarding is the only way
	}
	target := url.URL{Scheme: "http", Host: address, Path: c.r.URL.Path, RawPath: c.r.URL.RawPath, RawQuery: c.query.Encode()}
	if c.r.TLS != nil {
		target.Scheme = "https"
	}
	c.w.Header().Set("Location", target.String())
	return nil, proto.Errorf(schema.CodeRedirect, "stream %q is led by %s, at %s", c.stream, leader, address)
}

// locateIfLed is locate for a change that the meta group makes, and that may be
// the very one to mend a stream without a leader.
func (c *call) locateIfLed() error {
	_, err := c.locate()
	if code := proto.CodeOf(err); code == schema.CodeRedirect || code == proto.CodeStreamNotFound {
		return err
	}
	return nil
}

func (c *call) nameLeader(leader string) {
	if leader == "" {
		c.w.Header().Del(schema.LeaderHeader)
		return
	}
	c.w.Header().Set(schema.LeaderHeader, leader)
}

func (c *call) operatorAddress(node string) string {
	for _, n := range c.session.Cluster().Nodes {
		if n.Name == node {
			return cmp.Or(n.Addresses.Admin, n.Addresses.HTTP)
		}
	}
	return ""
}
