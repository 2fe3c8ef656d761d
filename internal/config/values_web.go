package config

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	schemePorts  = map[string]string{"http": "80", "https": "443"}
	routePattern = regexp.MustCompile(`^(/[A-Za-z0-9._~-]+)+$`)
	// takenRoutes are the first segments of the HTTP listener's other routes.
	takenRoutes = []string{"admin", "cluster", "console", "debug", "health", "index.html", "livez", "management", "queues", "readyz", "stats", "v1"}
)

// parseWebURL never repeats the text, which may hold a password.
func parseWebURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || schemePorts[u.Scheme] == "" || !isHost(u.Hostname()) {
		return nil, errors.New("expected a URL that starts with http:// or https://")
	}
	return u, nil
}

// parseOrigin spells an origin as a browser's Origin header does.
func parseOrigin(text string) (string, error) {
	if strings.Contains(text, "*") {
		return "", errors.New("an origin cannot have a wildcard: list each one")
	}
	u, err := parseWebURL(text)
	if err != nil || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", errors.New("expected origins without a path, such as https://app.example:8443")
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), ":"+schemePorts[u.Scheme]), nil
}

// parseRoute returns nothing for off.
func parseRoute(text string) (string, error) {
	if strings.EqualFold(text, off) {
		return "", nil
	}
	route := strings.TrimSuffix(text, "/")
	if !routePattern.MatchString(route) || path.Clean(route) != route {
		return "", fmt.Errorf("%q is not a route: start with /, and use letters, digits and . _ ~ -", text)
	}
	if first, _, _ := strings.Cut(route[1:], "/"); slices.Contains(takenRoutes, strings.ToLower(first)) {
		return "", fmt.Errorf("/%s is taken by other routes", first)
	}
	return route, nil
}
