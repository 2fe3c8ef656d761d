package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// source is what a file says.
type source struct {
	values   []value
	warnings []string
	grants
	nats   bool   // it is a nats-server.conf
	census census // of its routes or seeds
	// An appsettings.json has only leaves, which mean nothing until the variables are laid over them.
	appSettings string // its path
	appLeaves   []leaf
}

func (s *source) set(key, text, origin string) {
	s.values = append(s.values, value{setting: lookup(key), text: text, origin: origin})
}

func (s *source) imply(key, text, origin string) {
	s.values = append(s.values, value{setting: lookup(key), text: text, origin: origin, implied: true})
}

func (s *source) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

// lowerPayload lets a node start on another server's limit, which few messages come near.
func (s *source) lowerPayload(size int, origin string) int {
	if size > maxPayloadBytes {
		s.warn("%s is lowered to %dMB, the most that Flotilla takes", origin, maxPayloadBytes>>20)
	}
	return min(size, maxPayloadBytes)
}

// readFile returns the settings in a file of any format. An empty path has none.
func readFile(path, stage string) (source, error) {
	if path == "" {
		return source{}, nil
	}
	text, err := readText(path)
	if err != nil {
		return source{}, fmt.Errorf("configuration file: %w", err)
	}
	file, err := parseFile(path, text, isLocal)
	if err != nil || file.appSettings == "" {
		return file, err
	}
	if match := overlayName.FindStringSubmatch(path); match != nil {
		if _, err := os.Stat(match[1] + match[3]); err == nil {
			file.warn("%s is not read; to lay %s over it, name it instead, and set %s=%s", match[1]+match[3], path, environmentVariable, match[2])
		}
	}
	overlay, err := readOverlay(path, stage)
	file.appLeaves = append(file.appLeaves, overlay...)
	return file, err
}

func parseFile(path, text string, local locator) (source, error) {
	text = lineStart.ReplaceAllStringFunc(text, plainSpaces)
	switch {
	case melonName.MatchString(filepath.Base(path)) || melonSection.MatchString(text):
		leaves, err := parseMelon(path, text)
		return source{appSettings: path, appLeaves: leaves}, err
	case isNATS(path, text):
		return readNATS(path, text, local)
	}
	return readYAML(path, text)
}

// Text copied from a web page has no-break spaces, which YAML takes for content.
// Before a line's value, they can only have been meant as spaces.
var (
	lineStart   = regexp.MustCompile(`(?m)^[ \x{a0}]*(-|\w+:)?[ \x{a0}]*`)
	plainSpaces = strings.NewReplacer("\u00a0", " ").Replace
)

var (
	melonName    = regexp.MustCompile(`(?i)^appsettings.*\.json$`)
	melonSection = regexp.MustCompile(`(?im)^[^#\n]*"MelonMQ(:[^"\n]+"\s*:|"\s*:\s*\{)`)
	overlayName  = regexp.MustCompile(`(?i)^(.*appsettings)\.(\w+)(\.json)$`)

	natsBlock  = regexp.MustCompile(`(?im)^[\s{]*"?(jetstream|cluster|authorization|accounts|tls|gateway|leaf|leafnodes|mqtt|websocket|ws)"?\s*[:=]?\s*\{`)
	leadingKey = regexp.MustCompile(`(?m)^[ \t{]*"?(\w+)"?[ \t:={]`)
)

// isNATS goes by a block that our YAML never has, then by whose keys the lines start
// with. The name settles a tie, and keeps a YAML file with a wrong key from passing for one.
func isNATS(path, text string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	switch {
	case natsBlock.MatchString(text):
		return true
	case extension == ".yaml" || extension == ".yml":
		return false
	}
	lead := 0
	for _, match := range leadingKey.FindAllStringSubmatch(text, -1) {
		if _, theirs := serverKeys[strings.ToLower(match[1])]; theirs || match[1] == "include" {
			lead++
		} else if lookup(match[1]) != nil || sections[match[1]] != nil {
			lead--
		}
	}
	return lead > 0 || lead == 0 && extension == ".conf"
}
