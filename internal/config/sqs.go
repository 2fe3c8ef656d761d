package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// SQS is how the listener on SQSAddr behaves.
type SQS struct {
	// URL, unless empty, starts every queue's URL. It does not end in a slash.
	URL      string
	Region   string
	Cooldown time.Duration
	// RequireAuth admits only the requests that a tenant's key has signed.
	RequireAuth bool
}

var regionPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

func parseRegion(text string) (string, error) {
	if !regionPattern.MatchString(text) {
		return "", fmt.Errorf("%q is not a region: use lower-case letters, digits and -, as in us-east-1", text)
	}
	return text, nil
}

func parseBaseURL(text string) (string, error) {
	u, err := parseWebURL(text)
	if err != nil {
		return "", err
	}
	if u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("expected a URL without credentials, a query or a fragment, such as https://sqs.example")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func parseCooldown(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d > proto.MaxCooldown {
		return 0, fmt.Errorf("%s is more than the limit of %v", text, proto.MaxCooldown)
	}
	return d, err
}
