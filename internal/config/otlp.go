package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The values of otlp_protocol and otlp_signals.
const (
	OTLPOverHTTP = "http/protobuf"
	OTLPOverGRPC = "grpc"
	OTLPMetrics  = "metrics"
	OTLPTraces   = "traces"
)

const minOTLPInterval = 100 * time.Millisecond

// OTLP is where and how the node sends its metrics and spans.
type OTLP struct {
	// Endpoint is nil while nothing is exported. Its path does not end in a slash.
	Endpoint *url.URL
	Protocol string
	// Headers go with each request. Their names are in lower case.
	Headers map[string]Secret
	// Authorities, unless nil, replace the system's.
	Authorities       *x509.CertPool `json:"-"`
	Interval, Timeout time.Duration
	SampleRatio       float64
	// Attributes describe the node, and override those that it gives itself.
	Attributes map[string]string
	// HeaderLines are what Headers is made of. Were the field not exported, printing would show them.
	HeaderLines Keys

	signals            []string // none means all
	headerFile, caFile string
}

// Exports reports whether a signal is sent.
func (o *OTLP) Exports(signal string) bool {
	return o.Endpoint != nil && (len(o.signals) == 0 || slices.Contains(o.signals, signal))
}

// parseOTLPEndpoint returns nil for off.
func parseOTLPEndpoint(text string) (*url.URL, error) {
	if text == "" || strings.EqualFold(text, off) {
		return nil, nil
	}
	u, err := parseWebURL(text)
	if err != nil {
		return nil, fmt.Errorf("%w, such as http://collector:4318, or off", err)
	}
	if u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, fmt.Errorf("expected a URL without credentials, a query or a fragment; credentials go in %s", keyOTLPHeaders)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("the port is not a number from 1 to 65535")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	for _, route := range []string{"/v1/" + OTLPMetrics, "/v1/" + OTLPTraces} {
		if strings.HasSuffix(u.Path, route) {
			return nil, fmt.Errorf("leave %s off the URL: the node adds each signal's route", route)
		}
	}
	return u, nil
}

func oneOf(a, b string) func(string) (string, error) {
	return func(text string) (string, error) {
		if chosen := strings.ToLower(text); chosen == a || chosen == b {
			return chosen, nil
		}
		return "", fmt.Errorf("%q is neither %s nor %s", text, a, b)
	}
}

func parseOTLPInterval(text string) (time.Duration, error) {
	d, err := parsePeriod(text)
	if err == nil && d < minOTLPInterval {
		return 0, fmt.Errorf("%s is less than the minimum of %v", text, minOTLPInterval)
	}
	return d, err
}

func parseRatio(text string) (float64, error) {
	if ratio, err := strconv.ParseFloat(text, 64); err == nil && ratio >= 0 && ratio <= 1 {
		return ratio, nil
	}
	return 0, fmt.Errorf("%q is not a number from 0 to 1, such as 0.05", text)
}

var (
	attributeName = regexp.MustCompile(`^[A-Za-z0-9_./-]+$`)
	// These are what both HTTP and gRPC can carry.
	headerName  = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	headerValue = regexp.MustCompile(`^[ -~]+$`)
)

// readPairs reads name=value items between commas or lines, with percent-encoded values, as
// OpenTelemetry's variables have them. Its errors quote nothing, since an item may be a secret.
func readPairs(text string, names *regexp.Regexp, add func(name, value string) error) error {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
	items = slices.DeleteFunc(items, func(item string) bool { return strings.TrimSpace(item) == "" })
	for i, item := range items {
		name, encoded, _ := strings.Cut(item, "=")
		name, encoded = strings.TrimSpace(name), strings.TrimSpace(encoded)
		if !names.MatchString(name) || encoded == "" {
			return fmt.Errorf("item %d is not name=value; write a comma in a value as %%2C", i+1)
		}
		value, err := url.PathUnescape(encoded)
		if err != nil || !utf8.ValidString(value) {
			return fmt.Errorf("item %d is not percent-encoded UTF-8; write a %% in a value as %%25", i+1)
		}
		if err := add(name, value); err != nil {
			return fmt.Errorf("item %d %w", i+1, err)
		}
	}
	return nil
}

// parseAttributes lets the last of a name win, as a repeated flag should.
func parseAttributes(text string) (attributes map[string]string, err error) {
	err = readPairs(text, attributeName, func(name, value string) error {
		put(&attributes, name, value)
		return nil
	})
	return attributes, err
}

func (o *OTLP) addHeader(name, value string) error {
	switch name = strings.ToLower(name); {
	case !headerValue.MatchString(value):
		return errors.New("has a character that is not printable ASCII")
	case o.Headers[name] != nil:
		return errors.New("repeats a name")
	}
	put(&o.Headers, name, Secret(value))
	return nil
}

// settleOTLP follows readKeyFiles.
func (l *loader) settleOTLP() (err error) {
	o, headersKey := &l.OTLP, keyOTLPHeaders
	if o.headerFile != "" {
		headersKey += fileSuffix
	}
	if err := readPairs(strings.Join(o.HeaderLines.Strings(), "\n"), headerName, o.addHeader); err != nil {
		return fmt.Errorf("%s: %w", l.describe(headersKey), err)
	}
	switch {
	case o.Endpoint == nil:
		return nil
	case o.Protocol == OTLPOverGRPC && o.Endpoint.Path != "":
		return fmt.Errorf("%s has a path, which %s cannot use", l.describe(keyOTLPEndpoint), l.describe(keyOTLPProtocol))
	case o.Endpoint.Scheme == "https":
	case o.caFile != "":
		return fmt.Errorf("%s protects nothing, since %s is not https", l.describe(keyOTLPCAFile), l.describe(keyOTLPEndpoint))
	case len(o.Headers) > 0 && !isLoopback(o.Endpoint.Hostname()):
		l.Warnings = append(l.Warnings, fmt.Sprintf("%s is neither loopback nor https, so %s travels in the clear", l.describe(keyOTLPEndpoint), l.describe(headersKey)))
	}
	if o.caFile != "" {
		if o.Authorities, err = readAuthorities(o.caFile); err != nil {
			return fmt.Errorf("%s: %w", l.describe(keyOTLPCAFile), err)
		}
	}
	return nil
}
