package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Keys and tokens are used as they are, or hashed once, so nothing but their length slows a guess.
const (
	minEncryptionKeyBytes = 32
	minTokenBytes         = 16
	advisedKeyBytes       = 16 // of a cluster key, which another server's file may give
	maxSecretBytes        = 1024
	makeOne               = "make one with: openssl rand -hex 32"
)

// Secret is bytes that stay out of logs, even if all of a Config is printed.
type Secret []byte

func (Secret) String() string { return "[secret]" }

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Keys are secrets of which the first is used, and all are accepted.
type Keys []Secret

// Bytes returns the keys in order.
func (k Keys) Bytes() [][]byte { return convert(k, func(s Secret) []byte { return s }) }

// Strings returns the keys in order.
func (k Keys) Strings() []string { return convert(k, func(s Secret) string { return string(s) }) }

func convert[From, To any](items []From, f func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}

// keySetting is a secret setting. Another, with fileSuffix, names a file that holds the same.
type keySetting struct {
	key   string
	least int // bytes in each key
	keys  func(*Config) *Keys
	file  func(*Config) *string
}

const fileSuffix = "_file"

var keySettings = []keySetting{
	{keyClusterKey, 1, func(c *Config) *Keys { return &c.ClusterKeys }, func(c *Config) *string { return &c.ClusterKeyFile }},
	{keyEncryptionKey, minEncryptionKeyBytes, func(c *Config) *Keys { return &c.EncryptionKeys }, func(c *Config) *string { return &c.EncryptionKeyFile }},
	{keyAdminToken, minTokenBytes, func(c *Config) *Keys { return &c.adminTokens }, func(c *Config) *string { return &c.adminTokenFile }},
	{keyTLSPassword, 1, func(c *Config) *Keys { return &c.tls.password }, func(c *Config) *string { return &c.tls.passwordFile }},
	{keyOTLPHeaders, 1, func(c *Config) *Keys { return &c.OTLP.HeaderLines }, func(c *Config) *string { return &c.OTLP.headerFile }},
}

// replaceKeys lets a source's key, or its file, replace both: they are two ways to say one thing.
func (l *loader) replaceKeys(source []value) error {
	index := func(key string) int {
		return slices.IndexFunc(source, func(v value) bool { return v.setting.key == key && v.text != "" })
	}
	for _, s := range keySettings {
		switch key, file := index(s.key), index(s.key+fileSuffix); {
		case key >= 0 && file >= 0:
			return fmt.Errorf("%s and %s are both set: keep one", source[key], source[file])
		case key >= 0 || file >= 0:
			*s.keys(&l.Config), *s.file(&l.Config) = nil, ""
		}
	}
	return nil
}

func (l *loader) readKeyFiles() error {
	for _, s := range keySettings {
		var err error
		blamed, keys := s.key, s.keys(&l.Config)
		if path := *s.file(&l.Config); path != "" {
			blamed += fileSuffix
			*keys, err = ReadKeys(path)
		}
		if err == nil {
			err = keys.checkLength(s.least)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", l.describe(blamed), err)
		}
	}
	return nil
}

func (k Keys) checkLength(least int) error {
	if i := slices.IndexFunc(k, func(s Secret) bool { return len(s) < least }); i >= 0 {
		return fmt.Errorf("key %d has fewer than %d characters; %s", i+1, least, makeOne)
	}
	return nil
}

// parseKeys takes one key a line.
func parseKeys(text string) (keys Keys, _ error) {
	for line := range strings.Lines(text) {
		key := strings.TrimFunc(line, isInvisible)
		if key != "" && !slices.Contains(keys.Strings(), key) {
			keys = append(keys, Secret(key))
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the key is empty")
	}
	return keys, nil
}

// isInvisible includes the byte order marks that joining two files leaves, and zero-width spaces.
func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// A comment that was taken for part of a key would lock the data away once it is edited.
var trailingComment = regexp.MustCompile(`[\s\x{a0}]#`)

// ReadKeys returns the keys in a file, which equal the same keys in a variable however the file was saved.
func ReadKeys(path string) (Keys, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		switch line = strings.TrimFunc(line, isInvisible); {
		case strings.HasPrefix(line, "#"):
			lines[i] = ""
		case trailingComment.MatchString(line):
			return nil, fmt.Errorf("%s line %d: a comment needs a line of its own", path, i+1)
		}
	}
	keys, err := parseKeys(strings.Join(lines, "\n"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// ReadPassword returns the only line of r, with its blanks.
func ReadPassword(r io.Reader) (string, error) {
	return readLine(r, func(c rune) bool { return c == '\r' || c == '\n' || c == '\uFEFF' })
}

// ReadToken returns the only line of r, as a file of tokens would give it.
func ReadToken(r io.Reader) (string, error) {
	line, err := readLine(r, isInvisible)
	if err == nil && len(line) < minTokenBytes {
		return "", fmt.Errorf("the token has fewer than %d characters; %s", minTokenBytes, makeOne)
	}
	return line, err
}

func readLine(r io.Reader, isPadding func(rune) bool) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxSecretBytes+1))
	switch line := strings.TrimFunc(decode(raw), isPadding); {
	case err != nil:
		return "", err
	case line == "":
		return "", errors.New("the input is empty")
	case len(raw) > maxSecretBytes || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl):
		return "", fmt.Errorf("the input is not one line of plain text, of at most %d bytes", maxSecretBytes)
	default:
		return line, nil
	}
}
