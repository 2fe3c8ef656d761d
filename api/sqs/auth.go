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

var errUnknownKey = wire.InvalidClientTokenID.Errorf("The security token included in the request is invalid.")

// admit logs the request in, and reads its body. One that is refused for its headers takes no memory.
func (c *call) admit() (body []byte, err error) {
	signature, holder, err := c.readSignature()
	if err == nil && holder == "" {
		err = c.logInWithoutKey(signature)
	}
	switch {
	case err != nil:
		c.drain()
		return nil, err
	case holder == "":
		return c.readBody(c.caller.Tenant)
	}
	if body, err = c.readBody(holder); err != nil {
		return nil, err
	}
	return body, c.logInSigned(signature, body)
}

// readSignature returns nil if there is none, and the tenant whose key it claims if that is known.
func (c *call) readSignature() (signature *sigv4.Signature, holder string, err error) {
	if signature, err = sigv4.Parse(c.r); err != nil {
		return nil, "", wire.IncompleteSignature.Errorf("%v", err)
	}
	if signature != nil {
		holder, err = c.config.Cluster.AccessKeyHolder(c.ctx, signature.AccessKey)
	}
	return signature, holder, err
}

// logInWithoutKey is for a request with no signature, or with one by a key that is not known.
func (c *call) logInWithoutKey(signature *sigv4.Signature) error {
	login := proto.Login{Certified: proto.CertifiedNames(c.r.TLS)}
	// SDKs always sign, so a guest's key is made up. Elsewhere it is a failed login, to be slowed.
	if signature != nil && !c.config.Cluster.TakesGuests(proto.DoorSQS) {
		login.AccessKey = signature.AccessKey
	}
	switch err := c.logIn(login); {
	case err == nil && c.fromWebPage():
		return wire.AccessDenied.Errorf("This request may come from a web page, so it must be signed with a tenant's access key.")
	case proto.CodeOf(err) != proto.CodeUnauthenticated:
		return err
	case signature == nil:
		return wire.MissingAuthenticationToken.Errorf("Request is missing Authentication Token.")
	}
	return errUnknownKey
}

// logInSigned is for a key that was known. While the body came it may have been revoked, and
// the request must not then pass for a guest's.
func (c *call) logInSigned(signature *sigv4.Signature, body []byte) error {
	var mismatch error
	err := c.logIn(proto.Login{AccessKey: signature.AccessKey, Signed: func(secret string) bool {
		mismatch = signature.Verify(body, secret, time.Now())
		return mismatch == nil
	}})
	switch {
	case mismatch != nil:
		return wire.SignatureDoesNotMatch.Errorf("%v", mismatch)
	case proto.CodeOf(err) == proto.CodeUnauthenticated || err == nil && c.caller.Anonymous():
		return errUnknownKey
	}
	return err
}

func (c *call) logIn(login proto.Login) error {
	login.Door, login.Remote = proto.DoorSQS, c.r.RemoteAddr
	session, err := c.config.Login(c.ctx, login)
	if err == nil {
		c.session, c.caller = session, session.Identity()
	}
	return err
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
