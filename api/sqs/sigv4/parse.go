package sigv4

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// claim is a signature's parts as text, from either of the places that may hold them.
type claim struct{ algorithm, credential, headers, signature, date string }

// Parse reads a request's signature, without touching its body. It returns nil, and no
// error, for a request that has none.
func Parse(r *http.Request) (*Signature, error) {
	query, queryErr := url.ParseQuery(r.URL.RawQuery)
	s := &Signature{request: r, query: query, lifetime: maxSkew}
	s.presigned = query.Has("X-Amz-Algorithm") || query.Has("X-Amz-Credential") || query.Has("X-Amz-Signature")
	authorization := r.Header["Authorization"]
	var c claim
	var err error
	switch {
	case len(authorization) == 0 && !s.presigned && query.Has("AWSAccessKeyId"):
		err = fail(errIncomplete, "Signature Version 2 is not supported: use %s.", algorithm)
	case len(authorization) == 0 && !s.presigned:
		return nil, nil
	case queryErr != nil: // what was dropped would go unsigned
		err = fail(errIncomplete, "The query string is malformed.")
	case len(authorization) == 0:
		c, err = s.readQuery()
	case len(authorization) > 1 || s.presigned:
		err = fail(errIncomplete, "A request may have only one signature.")
	default:
		c = readHeader(r)
	}
	if err == nil {
		err = s.adopt(c)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func readHeader(r *http.Request) claim {
	name, parameters, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	c := claim{algorithm: name, date: cmp.Or(r.Header.Get("X-Amz-Date"), r.Header.Get("Date"))}
	for parameter := range strings.SplitSeq(parameters, ",") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); key {
		case "Credential":
			c.credential = value
		case "SignedHeaders":
			c.headers = value
		case "Signature":
			c.signature = value
		}
	}
	return c
}

func (s *Signature) readQuery() (claim, error) {
	q := s.query
	c := claim{q.Get("X-Amz-Algorithm"), q.Get("X-Amz-Credential"), q.Get("X-Amz-SignedHeaders"), q.Get("X-Amz-Signature"), q.Get("X-Amz-Date")}
	q.Del("X-Amz-Signature")
	if q.Has("X-Amz-Expires") {
		seconds, err := strconv.ParseUint(q.Get("X-Amz-Expires"), 10, 32)
		if s.lifetime = time.Duration(seconds) * time.Second; err != nil || s.lifetime > maxLifetime {
			return c, fail(errIncomplete, "X-Amz-Expires must be a number of seconds, at most %.0f.", maxLifetime.Seconds())
		}
	}
	return c, nil
}

func (s *Signature) adopt(c claim) error {
	credential := strings.Split(c.credential, "/")
	scopeAt := len(credential) - 4 // a made-up key may have slashes
	signedAt, dated := parseTime(c.date)
	switch {
	case c.algorithm != algorithm:
		return fail(errIncomplete, "The only supported algorithm is %s.", algorithm)
	case scopeAt < 1:
		return fail(errIncomplete, "The signature needs a Credential of the form key/date/region/%s/%s.", service, terminator)
	case c.headers == "" || c.signature == "":
		return fail(errIncomplete, "The signature needs both SignedHeaders and Signature.")
	case !dated:
		return fail(errIncomplete, "The signature needs an X-Amz-Date such as %s, or a Date header.", timeLayout)
	}
	s.AccessKey, s.scope = strings.Join(credential[:scopeAt], "/"), credential[scopeAt:]
	s.headers, s.signedAt, s.claimed = strings.Split(c.headers, ";"), signedAt, c.signature
	// Without repeats, the canonical request is no longer than the request.
	for i := 1; i < len(s.headers); i++ {
		if s.headers[i-1] >= s.headers[i] {
			return fail(errIncomplete, "SignedHeaders must be sorted, and name each header once.")
		}
	}
	if c.headers != strings.ToLower(c.headers) {
		return fail(errIncomplete, "SignedHeaders must be in lower case.")
	}
	return nil
}

func parseTime(text string) (time.Time, bool) {
	for _, layout := range [...]string{timeLayout, http.TimeFormat, time.RFC1123Z} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}
