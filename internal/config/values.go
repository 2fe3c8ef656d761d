package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	off                = "off"
	defaultClusterPort = "6222"
	maxWordBytes       = 255
	maxPayloadBytes    = 8 << 20
)

var (
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	sizePattern = regexp.MustCompile(`^([0-9]+) ?(?:([KMGT])I?B|B)?$`)

	errZeroSize = errors.New("the size must be more than zero")
)

// optional lets empty text undo what an earlier source set.
func optional(parse func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		if text == "" {
			return "", nil
		}
		return parse(text)
	}
}

// listOf reads comma-separated items, and drops blank and repeated ones.
func listOf(parse func(string) (string, error)) func(string) ([]string, error) {
	return func(text string) ([]string, error) {
		var items []string
		for part := range strings.SplitSeq(text, ",") {
			item, err := optional(parse)(strings.TrimSpace(part))
			if err != nil {
				return nil, err
			}
			if item != "" && !slices.Contains(items, item) {
				items = append(items, item)
			}
		}
		return items, nil
	}
}

func isWord(text string) bool {
	return text != "" && len(text) <= maxWordBytes && utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

func parseWord(text string) (string, error) {
	if !isWord(text) {
		return "", fmt.Errorf("%q is not a word: use 1 to %d bytes without spaces", text, maxWordBytes)
	}
	return text, nil
}

func parseName(text string) (string, error) {
	// A name is one segment of a URL's path, and one item of a list.
	if !isWord(text) || strings.ContainsAny(text, "/,") {
		return "", fmt.Errorf("%q is not a name: use 1 to %d bytes without spaces, commas or slashes", text, maxWordBytes)
	}
	return text, nil
}

func parseTag(text string) (string, error) {
	if key, value, _ := strings.Cut(text, ":"); key == "" || value == "" || !isWord(text) {
		return "", fmt.Errorf("%q is not a tag: use key:value without spaces, such as zone:a", text)
	}
	return text, nil
}

func parsePath(text string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("the path is empty")
	case strings.HasPrefix(text, "~"):
		return "", fmt.Errorf("%q starts with ~, which only a shell expands: give the full path", text)
	}
	return text, nil
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", off, "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %d", text, math.MaxUint8)
	}
	return int(n), nil
}

// parseLimit refuses zero, which to some means no limit and to others none at all.
func parseLimit(text string) (int, error) { return parseBetween(text, 1, math.MaxInt32) }

// parseOptionalLimit takes zero for no limit.
func parseOptionalLimit(text string) (int, error) { return parseBetween(text, 0, math.MaxInt32) }

func parseBetween(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d, in digits alone", text, least, most)
	}
	return n, nil
}

func unsigned(parse func(string) (int, error)) func(string) (uint64, error) {
	return func(text string) (uint64, error) {
		n, err := parse(text)
		return uint64(n), err
	}
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration: use a number and a unit, such as 90s, 10m or 2h, or 0", text)
	}
	return d, nil
}

// parsePeriod is parseDuration for what cannot be switched off.
func parsePeriod(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Millisecond {
		return 0, fmt.Errorf("%q is not a duration of at least 1ms: use a number and a unit, such as 90s, 10m or 2h", text)
	}
	return d, nil
}

// parseSize counts in powers of 1024, whether the unit is MB or MiB, because
// that is what MB means to NATS users.
func parseSize(text string) (int, error) {
	match := sizePattern.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size: use a whole number of bytes, KB, MB, GB or TB, such as 8MB", text)
	}
	shift := map[string]int{"K": 10, "M": 20, "G": 30, "T": 40}[match[2]]
	n, err := strconv.Atoi(match[1])
	switch {
	case err != nil || n > math.MaxInt>>shift:
		return 0, fmt.Errorf("%s is too large", text)
	case n == 0:
		return 0, errZeroSize
	}
	return n << shift, nil
}

// parseQuota returns nil for off. Zero is a quota like any other, as it is to nats-server.
func parseQuota(text string) (*uint64, error) {
	if strings.EqualFold(text, off) {
		return nil, nil
	}
	n, err := parseSize(text)
	if err != nil && !errors.Is(err, errZeroSize) {
		return nil, fmt.Errorf("%w; off means no quota", err)
	}
	return new(uint64(n)), nil
}

func parsePayloadSize(text string) (int, error) {
	n, err := parseSize(text)
	if n > maxPayloadBytes {
		return 0, fmt.Errorf("%s is over the limit of %dMB", text, maxPayloadBytes>>20)
	}
	return n, err
}

func parseListener(text string) (string, error) {
	if strings.EqualFold(text, off) {
		return "", nil
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil || host != "" && !isHost(host) {
		return "", fmt.Errorf("%q is not an address: use host:port, such as 127.0.0.1:4222, or off", text)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return "", fmt.Errorf("the port in %q is not a number from 0 to 65535", text)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

// parsePeer leaves the port of a lone host empty, for the loader to fill in.
func parsePeer(text string) (string, error) {
	if host := unbracket(text); isHost(host) {
		return net.JoinHostPort(host, ""), nil
	}
	host, port, _ := net.SplitHostPort(text) // both are empty on an error
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || !isHost(host) {
		return "", fmt.Errorf("%q is not a node's cluster address: use host:port, or a host alone if its port is this node's", text)
	}
	return net.JoinHostPort(host, port), nil
}

func parseAdvertised(text string) (string, error) {
	host := unbracket(text)
	if !isHost(host) || isWildcard(host) {
		return "", fmt.Errorf("%q is not a host that others can reach: use a DNS name or an IP address, without a port", text)
	}
	return host, nil
}

// parseAdvertisedAddress leaves the port of a lone host empty.
func parseAdvertisedAddress(text string) (string, error) {
	address, err := parsePeer(text)
	if host, _, _ := net.SplitHostPort(address); err != nil || isWildcard(host) {
		return "", fmt.Errorf("%q is not an address that others can reach: use a host, or host:port", text)
	}
	return address, nil
}

func unbracket(host string) string {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		return host[1 : len(host)-1]
	}
	return host
}

func isHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	// Digits and dots alone are a stray port or a mistyped IP address.
	return hostPattern.MatchString(host) && strings.Trim(host, "0123456789.") != ""
}

func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}

// isLoopback resolves nothing: a name's address may change after we have asked.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
