// Package sigv4 verifies AWS's Signature Version 4 on SQS requests, in the
// Authorization header and in presigned URLs.
//
// Invariants:
//   - A signature that holds covers the method, host, path, query, body and X-Amz-Target:
//     all that says what a request does.
//   - Signatures are compared in constant time, and no error holds a secret or the
//     signature that was expected.
//
// The AWS SDK's signer cannot stand in: it picks the headers to sign by itself, whereas
// a verifier must take exactly those that the client names.
//
// It is not for import outside Flotilla, and may change in any release.
package sigv4

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	service    = "sqs"
	terminator = "aws4_request"
	timeLayout = "20060102T150405Z"
	dayLayout  = "20060102"

	maxSkew = 15 * time.Minute
	// maxLifetime is that of a presigned URL.
	maxLifetime = 7 * 24 * time.Hour
)

// Every error is one of these to errors.Is. Its text is for the client.
var (
	errIncomplete = errors.New("the signature is malformed")
	errMismatch   = errors.New("the signature does not match")
	errExpired    = errors.New("the signature is not for this time")
)

type failure struct {
	kind    error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

func fail(kind error, format string, args ...any) error {
	return &failure{kind, fmt.Sprintf(format, args...)}
}

// Signature is what a request claims. Nothing of it is proven before Verify.
type Signature struct {
	AccessKey string

	request   *http.Request
	query     url.Values // without the signature
	presigned bool
	scope     []string // day, region, service and terminator
	headers   []string // as the client lists them
	signedAt  time.Time
	lifetime  time.Duration
	claimed   string // in hexadecimal
}

// Verify checks that the request, with this body, was signed with the secret at about now.
func (s *Signature) Verify(body []byte, secret string, now time.Time) error {
	if err := s.checkCoverage(); err != nil {
		return err
	}
	if err := s.checkTime(now); err != nil {
		return err
	}
	key := []byte("AWS4" + secret)
	for _, part := range s.scope {
		key = mac(key, []byte(part))
	}
	// Some presigners leave the body out. That is safe only while there is none.
	if s.matches(key, hexHash(body)) || s.presigned && len(body) == 0 && s.matches(key, "UNSIGNED-PAYLOAD") {
		return nil
	}
	return fail(errMismatch, "The request signature we calculated does not match the signature you provided. "+
		"Check your secret key, and that no proxy changes the Host header or the path.")
}

func (s *Signature) checkCoverage() error {
	switch {
	case s.scope[0] != s.signedAt.Format(dayLayout):
		return fail(errMismatch, "The date in the credential's scope, %.20q, is not that of the request.", s.scope[0])
	case s.scope[2] != service || s.scope[3] != terminator:
		return fail(errMismatch, "The credential's scope must end in %s/%s.", service, terminator)
	case !slices.Contains(s.headers, "host"):
		return fail(errMismatch, "Host must be a signed header.")
	case s.request.Header["X-Amz-Target"] != nil && !slices.Contains(s.headers, "x-amz-target"):
		return fail(errMismatch, "X-Amz-Target must be a signed header.")
	}
	return nil
}

func (s *Signature) checkTime(now time.Time) error {
	stamp := func(t time.Time) string { return t.UTC().Format(timeLayout) }
	switch earliest, latest := now.Add(-s.lifetime), now.Add(maxSkew); {
	case s.signedAt.Before(earliest):
		return fail(errExpired, "Signature expired: %s is now earlier than %s (%s - %v)", stamp(s.signedAt), stamp(earliest), stamp(now), s.lifetime)
	case s.signedAt.After(latest):
		return fail(errExpired, "Signature not yet current: %s is still later than %s (%s + %v)", stamp(s.signedAt), stamp(latest), stamp(now), maxSkew)
	}
	return nil
}

func (s *Signature) matches(key []byte, payloadHash string) bool {
	toSign := algorithm + "\n" + s.signedAt.Format(timeLayout) + "\n" + strings.Join(s.scope, "/") + "\n" + hexHash(s.canonicalRequest(payloadHash))
	return hmac.Equal(hex.AppendEncode(nil, mac(key, []byte(toSign))), []byte(s.claimed))
}

func mac(key, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return h.Sum(nil)
}

func hexHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
