package config

import (
	"regexp"
	"strings"
)

// notSettings matches the keys of variables that share our prefix for another
// reason: the CLI's, the tests', and those that Kubernetes injects for each
// Service whose name starts with flotilla.
var notSettings = regexp.MustCompile(`^(server|token|user|password|(token|ca|cert|key)_file)$|^test_|(^|_)(service_(host|port(_.+)?)|port(_[0-9]+_.+)?)$`)

// environment is what the variables say.
type environment struct {
	file     string
	values   []value
	warnings []string
	melon    []leaf // from MelonMQ__*
	stage    string // ASP.NET's environment, such as Production
}

// readEnvironment never fails on a name that it does not know, because others
// write to the environment too. An empty variable counts as unset, since that
// is what templates make of a missing one.
func readEnvironment(environ []string) environment {
	var env environment
	var openTelemetry []string
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		key, ours := strings.CutPrefix(name, variablePrefix)
		key = strings.ToLower(key)
		switch s := lookup(key); {
		case strings.TrimSpace(text) == "":
		case name == environmentVariable:
			env.stage = strings.TrimSpace(text)
		case melonVariable.MatchString(name):
			env.melon = append(env.melon, leaf{path: strings.ReplaceAll(name, "__", ":"), text: text, place: name, variable: true})
		case strings.HasPrefix(name, "OTEL_"):
			openTelemetry = append(openTelemetry, name)
		case !ours:
		case s != nil:
			env.values = append(env.values, value{setting: s, text: text, origin: name})
		case key == fileFlag:
			env.file = text
		case !notSettings.MatchString(key):
			warning := name + " is not a setting, and is ignored"
			if near := nearest(key); near != nil {
				warning += "; did you mean " + near.variable() + "?"
			}
			env.warnings = append(env.warnings, warning)
		}
	}
	// They are often set for a whole machine or namespace, and must not send a node's data elsewhere.
	if len(openTelemetry) > 0 {
		env.warnings = append(env.warnings, "OpenTelemetry's variables have no effect ("+strings.Join(openTelemetry, ", ")+"); export is set by FLOTILLA_OTLP_*")
	}
	return env
}
