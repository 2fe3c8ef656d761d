package cli

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/client/admin"
)

// transient reports whether a later attempt might do better.
func transient(err error) bool {
	return (errors.Is(err, admin.ErrUnavailable) || errors.Is(err, admin.ErrOutcomeUnknown)) && !errors.Is(err, context.Canceled)
}

// hasCause tells an error on the way to a node from one that the node sent.
func hasCause(err error) bool {
	e, ok := errors.AsType[*admin.Error](err)
	return ok && e.Unwrap() != nil
}

// brokeOff reports whether a transient error means that a server took the request, and went away.
func brokeOff(err error) bool {
	return hasCause(err) && admin.ErrorCode(err) != admin.CodeUnreachable && !errors.Is(err, context.DeadlineExceeded)
}

// explain has the last word on a command's failure.
func (c *call) explain(err error) error {
	code := admin.ErrorCode(err)
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case untrusted:
		err = fmt.Errorf("%w; name the cluster's authority with --%s or %s", err, caFile.flag, caFile.variable)
	case code == admin.CodeUnreachable:
		err = fmt.Errorf("%w; name a running node with --server or %s", err, serverVariable)
	case code == admin.CodeUnauthenticated:
		err = fmt.Errorf("%w; log in with %s or --%s, or with %s and %s", err, tokenVariable, tokenFile.flag, userName.variable, passwordVariable)
	case code == admin.CodeForbidden:
		err = fmt.Errorf(`%w; "flotilla whoami" shows your rights`, err)
	}
	if c.json && code != "" && code == codeIn(c.latestReply()) {
		return errors.Join(err, c.printJSON(c.latestReply()))
	}
	return err
}

// codeIn returns "" for a reply that is no error.
func codeIn(reply []byte) string {
	var failure struct{ Error struct{ Code string } }
	_ = json.Unmarshal(reply, &failure) // it leaves the code empty
	return failure.Error.Code
}
