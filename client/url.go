package client

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const defaultPort = "5672"

var (
	scheme   = regexp.MustCompile(`(?i)(?:^|,)\s*(melons?)://`)
	hostName = regexp.MustCompile(`^(?:[\w.-]+|\[[0-9A-Fa-f:.]+(?:%[\w.-]+)?\])$`)
)

// endpoint is what a URL says.
type endpoint struct {
	addresses          []string
	secure             bool
	username, password string
}

// parseURL reads one URL or several, each with one host or several. Its errors quote
// nothing, since in a mistyped URL any part may be the password.
func parseURL(text string) (endpoint, error) {
	var e endpoint
	schemes, rests := scheme.FindAllStringSubmatch(text, -1), scheme.Split(text, -1)
	if len(schemes) == 0 || rests[0] != "" {
		return e, badRequest("the URL must start with melon:// or melons://")
	}
	e.secure = strings.EqualFold(schemes[0][1], "melons")
	for i, rest := range rests[1:] {
		if !strings.EqualFold(schemes[i][1], schemes[0][1]) {
			return e, badRequest("the URL mixes melon:// and melons://")
		}
		if at := strings.LastIndexByte(rest, '@'); at >= 0 {
			if err := e.readCredentials(rest[:at]); err != nil {
				return e, err
			}
			rest = rest[at+1:]
		}
		for host := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(rest), "/"), ",") {
			if err := e.readHost(strings.TrimSpace(host)); err != nil {
				return e, err
			}
		}
	}
	return e, nil
}

func (e *endpoint) readCredentials(text string) error {
	escapedName, escapedPassword, _ := strings.Cut(text, ":")
	username, nameErr := url.PathUnescape(escapedName)
	password, passwordErr := url.PathUnescape(escapedPassword)
	switch {
	case nameErr != nil || passwordErr != nil:
		return badRequest("the URL's credentials have a bad escape: write %% as %%25")
	case e.username+e.password != "" && (username != e.username || password != e.password):
		return badRequest("the URL has different credentials for different hosts")
	}
	e.username, e.password = username, password
	return nil
}

func (e *endpoint) readHost(text string) error {
	host, port := text, defaultPort
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		host, port = text[:colon], text[colon+1:]
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || !hostName.MatchString(host) {
		return badRequest("host %d of the URL is not valid: it must be a name or an IP address, with a port or none, and no path or query", len(e.addresses)+1)
	}
	if address := net.JoinHostPort(strings.Trim(host, "[]"), port); !slices.Contains(e.addresses, address) {
		e.addresses = append(e.addresses, address)
	}
	return nil
}
