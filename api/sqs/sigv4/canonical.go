package sigv4

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

func (s *Signature) canonicalRequest(payloadHash string) []byte {
	b := bytes.NewBuffer(make([]byte, 0, 512))
	line := func(parts ...string) {
		for _, part := range parts {
			b.WriteString(part)
		}
		b.WriteByte('\n')
	}
	line(s.request.Method)
	line(canonicalPath(s.request.URL))
	line(canonicalQuery(s.query))
	for _, name := range s.headers {
		line(name, ":", canonicalHeader(s.request, name))
	}
	line()
	line(strings.Join(s.headers, ";"))
	b.WriteString(payloadHash)
	return b.Bytes()
}

// canonicalPath escapes a second time what the client has escaped.
func canonicalPath(u *url.URL) string {
	sent := u.EscapedPath()
	clean := path.Clean("/" + sent)
	if clean != "/" && strings.HasSuffix(sent, "/") {
		clean += "/"
	}
	return strings.ReplaceAll(escape(clean), "%2F", "/")
}

func canonicalQuery(query url.Values) string {
	var pairs [][2]string
	for key, values := range query {
		for _, value := range values {
			pairs = append(pairs, [2]string{escape(key), escape(value)})
		}
	}
	// Whole pairs would sort otherwise, since a digit comes before "=".
	slices.SortFunc(pairs, func(a, b [2]string) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	joined := make([]string, len(pairs))
	for i, pair := range pairs {
		joined[i] = pair[0] + "=" + pair[1]
	}
	return strings.Join(joined, "&")
}

func canonicalHeader(r *http.Request, name string) string {
	// The server takes these two out of the header.
	switch name {
	case "host":
		return r.Host
	case "transfer-encoding":
		return strings.Join(r.TransferEncoding, ",")
	}
	values := slices.Clone(r.Header.Values(name))
	for i, value := range values {
		values[i] = strings.Join(strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == '\t' }), " ")
	}
	return strings.Join(values, ",")
}

// escape spares only RFC 3986's unreserved characters.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
