package sqs

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/api/sqs/sigv4"
	"github.com/flotillamq/flotilla/api/sqs/wire"
	"github.com/flotillamq/flotilla/internal/httpguard"
	"github.com/flotillamq/flotilla/proto"
)

var (
	anonymous = proto.Account{Tenant: proto.DefaultTenant, ID: proto.DefaultAccountID}

	errUnknownKey = wire.InvalidClientTokenID.Errorf("The security token included in the request is invalid.")
)

// identify says whose the request is. A signature comes back if it is still to be
// verified, for which the body is needed.
func (c *call) identify() (proto.Account, *sigv4.Signature, error) {
	signature, err := sigv4.Parse(c.r)
	if err != nil {
		return proto.Account{}, nil, wire.IncompleteSignature.Errorf("%v", err)
	}
	if signature != nil {
		if account, known, err := c.config.Cluster.AccountFresh(c.ctx, signature.AccessKey); known || err != nil {
			return account, signature, err
		}
	}
	switch {
	case c.config.RequireAuth && signature == nil:
		err = wire.MissingAuthenticationToken.Errorf("Request is missing Authentication Token.")
	case c.config.RequireAuth:
		err = errUnknownKey
	case c.fromWebPage():
		err = wire.AccessDenied.Errorf("This request may come from a web page, so it must be signed with a tenant's access key.")
	}
	return anonymous, nil, err
}

// admit reads the body of a request that may act, and finds its tenant. One that is
// refused for its headers takes no memory.
func (c *call) admit() (body []byte, err error) {
	account, signature, err := c.identify()
	if err != nil {
		c.drain()
		return nil, err
	}
	if body, err = c.readBody(); err != nil {
		return nil, err
	}
	if signature != nil {
		if err := c.verify(signature, body); err != nil {
			return nil, err
		}
	}
	if c.account, c.tenant = account, c.config.Tenant(account.Tenant); c.tenant == nil {
		return nil, errUnknownKey // its tenant was deleted just now
	}
	return body, nil
}

// verify looks the key up again. While the body came it may have been revoked, and its
// tenant's name given to another.
func (c *call) verify(signature *sigv4.Signature, body []byte) error {
	account, known, err := c.config.Cluster.AccountFresh(c.ctx, signature.AccessKey)
	switch {
	case err != nil:
		return err
	case !known:
		return errUnknownKey
	}
	if err := signature.Verify(body, account.Secret, time.Now()); err != nil {
		return wire.SignatureDoesNotMatch.Errorf("%v", err)
	}
	return nil
}

// fromWebPage is for a request with no known key, since a page can sign with a made-up one.
func (c *call) fromWebPage() bool {
	r := c.r
	switch {
	case r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "":
		// No page is served here, so "the same origin" is DNS rebinding. And a link that
		// another program opens counts as the user's own, wherever it redirects to.
		return true
	case r.Method == http.MethodPost:
		return false // browsers give every POST an Origin, so SDKs may come through any proxy
	case strings.HasPrefix(r.UserAgent(), "Mozilla/"):
		return true // over plain HTTP to another machine, nothing else gives away an image or a link
	}
	base, err := url.Parse(c.config.BaseURL)
	isBase := err == nil && strings.EqualFold(base.Host, r.Host)
	return !isBase && httpguard.ForeignHost(r, c.config.Cluster.Self)
}
