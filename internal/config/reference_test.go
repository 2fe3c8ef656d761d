package config

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/tests/reference"
)

const referencePage = "docs/configuration.md"

// referenceTables cut the list of settings into the page's tables. Each ends at a key.
var referenceTables = []struct{ part, last string }{
	{"node", keyTag},
	{"listeners", keyMetricsPath},
	{"access", keyEncryptionKey + fileSuffix},
	{"tls", keyNATSAuthTimeout},
	{"cluster", "rebuild_after"},
	{"resources", "scrub_rate"},
	{"nats", keyMaxSubscriptions},
	{"queues", keyQueueIdleTimeout},
	{"sqs", "sqs_cooldown"},
	{"telemetry", settings[len(settings)-1].key},
}

func TestReferenceOfSettings(t *testing.T) {
	rest := settings
	for _, table := range referenceTables {
		end := 1 + slices.IndexFunc(rest, func(s *setting) bool { return s.key == table.last })
		if end == 0 {
			t.Fatalf("%s does not follow the settings of the tables before %q", table.last, table.part)
		}
		rows := [][]string{{"Key, flag and variable", "Value", "Default", "Meaning"}}
		for _, s := range rest[:end] {
			rows = append(rows, referenceRow(s))
		}
		reference.Check(t, referencePage, table.part, reference.Table(rows))
		rest = rest[end:]
	}

	var keys []string
	for _, s := range settings {
		if reloadable(s.key) {
			keys = append(keys, "`"+s.key+"`")
		}
	}
	reference.Check(t, referencePage, "reloadable", strings.Join(keys, ", ")+".")
}

func referenceRow(s *setting) []string {
	names := []string{s.key, "--" + s.flag(), s.variable()}
	meaning, fallback := reference.Default(s.usage)
	switch {
	case s.kind == kindSecret:
		names = []string{s.key, s.variable()}
	case s.fallback != "":
		fallback = "`" + s.fallback + "`"
	case s.kind == kindSwitch:
		fallback = "`false`"
	}
	return []string{"`" + strings.Join(names, "`<br>`") + "`", string(s.kind), cmp.Or(fallback, "none"), meaning}
}
