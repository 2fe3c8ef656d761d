package config

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// value is what one source says of one setting.
type value struct {
	setting *setting
	text    string
	origin  string // a file and line, a variable or a flag
	// implied means that another server's file does not say all of it, so it may be revised.
	implied bool
}

func (v value) String() string { return fmt.Sprintf("%s (%s)", v.setting.key, v.origin) }

// loader is a Config in the making, which remembers where each value came from.
type loader struct {
	Config
	given map[string]value // by key; defaults are absent
	// grants are those of the file, and of MelonMQ's settings.
	grants []*grants
	// melonShortfalls are what MelonMQ would miss, in an ASP.NET environment that is for production.
	melonShortfalls []string
}

// Load reads the configuration from parsed flags that came from AddFlags, from
// variables in the form of os.Environ, and from the file that either names.
func Load(flags *pflag.FlagSet, environ []string) (*Config, error) {
	l := loader{given: make(map[string]value)}
	for _, s := range settings {
		if s.fallback != "" {
			if err := s.set(&l.Config, s.fallback); err != nil {
				panic(fmt.Sprintf("the default of %s: %v", s.key, err))
			}
		}
	}
	env := readEnvironment(environ)
	l.Warnings = env.warnings
	fromFlags, err := readFlags(flags)
	if err != nil {
		return nil, err
	}
	path := env.file
	if flag := flags.Lookup(fileFlag); flag.Changed {
		path = flag.Value.String()
	}
	fromFile, err := readFile(path, env.stage)
	if err != nil {
		return nil, err
	}
	if err := l.merge(fromFile, env, fromFlags, isLocal); err != nil {
		return nil, err
	}
	if err := l.complete(); err != nil {
		return nil, err
	}
	if fromFile.nats {
		chosen := func(v value) bool { return v.setting.key == keyDataDir }
		if err := l.settleNATS(slices.ContainsFunc(slices.Concat(env.values, fromFlags), chosen)); err != nil {
			return nil, err
		}
	}
	if err := l.check(); err != nil {
		return nil, err
	}
	return &l.Config, nil
}

// merge lays the sources over each other, and then settles what other servers' formats leave unsaid.
func (l *loader) merge(file source, env environment, flags []value, local locator) error {
	if err := l.apply(file.values); err != nil {
		return err
	}
	m, err := readMelon(file, env, &l.Config, local)
	if err != nil {
		return err
	}
	l.Warnings = slices.Concat(l.Warnings, file.warnings, m.warnings)
	for _, values := range [][]value{m.values, env.values, flags} {
		if err := l.apply(values); err != nil {
			return err
		}
	}
	l.grants = []*grants{&file.grants, &m.grants}
	l.settleFounders(cmp.Or(m.census, file.census))
	return l.settleMelon(m)
}

// apply lays one source over those before it.
func (l *loader) apply(source []value) error {
	if err := l.replaceKeys(source); err != nil {
		return err
	}
	for _, v := range source {
		if err := v.setting.set(&l.Config, v.text); err != nil {
			return fmt.Errorf("%s: %w", v, err)
		}
		l.given[v.setting.key] = v
	}
	return nil
}

// complete fills in what depends on the machine, or on other settings.
func (l *loader) complete() error {
	if !l.isGiven(keyExpect) && len(l.Join) == 0 {
		l.Expect = 1
	}
	l.fillJoinPorts()
	if l.Name == "" {
		host, err := os.Hostname()
		if err == nil {
			l.Name, err = parseName(host)
		}
		if err != nil {
			return fmt.Errorf("name (the host name): %w; set --name", err)
		}
	}
	if err := l.readKeyFiles(); err != nil {
		return err
	}
	if err := l.settleOTLP(); err != nil {
		return err
	}
	if err := l.loadTLS(); err != nil {
		return err
	}
	l.warnOfExpiry()
	return l.settleAccess()
}

// fillJoinPorts assumes that peers listen on the same port as this node.
func (l *loader) fillJoinPorts() {
	_, port, _ := net.SplitHostPort(l.ClusterAddr)
	if port == "0" {
		port = defaultClusterPort
	}
	for i, peer := range l.Join {
		if strings.HasSuffix(peer, ":") {
			l.Join[i] += port
		}
	}
}

func (l *loader) isGiven(key string) bool {
	_, given := l.given[key]
	return given
}

// describe names a key, and where its value came from.
func (l *loader) describe(key string) string {
	if v, given := l.given[key]; given {
		return v.String()
	}
	return key + " (default)"
}
