package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// source is what a file says.
type source struct {
	values   []value
	warnings []string
	nats     bool   // it is a nats-server.conf
	census   census // of its routes
}

// readFile returns the settings in a file of any format. An empty path has none.
func readFile(path string) (source, error) {
	if path == "" {
		return source{}, nil
	}
	text, err := readText(path)
	if err != nil {
		return source{}, fmt.Errorf("configuration file: %w", err)
	}
	return parseFile(path, text, isLocal)
}

func parseFile(path, text string, local locator) (source, error) {
	text = lineStart.ReplaceAllStringFunc(text, plainSpaces)
	switch {
	case melonName.MatchString(filepath.Base(path)) || melonSection.MatchString(text):
		return source{}, fmt.Errorf("%s: reading a MelonMQ appsettings.json is not supported yet; write the settings as YAML (see docs/configuration.md)", path)
	case isNATS(path, text):
		return readNATS(path, text, local)
	}
	values, err := readYAML(path, text)
	return source{values: values}, err
}

// Text copied from a web page has no-break spaces, which YAML takes for content.
// Before a line's value, they can only have been meant as spaces.
var (
	lineStart   = regexp.MustCompile(`(?m)^[ \x{a0}]*(-|\w+:)?[ \x{a0}]*`)
	plainSpaces = strings.NewReplacer("\u00a0", " ").Replace
)

var (
	melonName    = regexp.MustCompile(`(?i)^appsettings.*\.json$`)
	melonSection = regexp.MustCompile(`"MelonMQ"\s*:\s*\{`)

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
		} else if lookup(match[1]) != nil {
			lead--
		}
	}
	return lead > 0 || lead == 0 && extension == ".conf"
}
