package config

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// natsFile is a nats-server.conf on its way to becoming settings.
type natsFile struct {
	source
	refusals []string

	natsAccess
	tls        natsTLS
	encryption [2]value // the key, and the one before
	// certifiedRoutes means that cluster has a tls block.
	certifiedRoutes bool

	clients, monitor, secureMonitor, peers, advertised endpoint
	routes                                             []route
	login                                              login // what routes to this server must give
	verbosity                                          value
}

// readNATS reports every key that stops the start at once, since each takes a decision.
func readNATS(path, text string, local locator) (source, error) {
	root, err := parseNATS(path, text)
	if err != nil {
		return source{}, err
	}
	f := &natsFile{source: source{nats: true}}
	if err := f.readBlock(root, serverKeys); err != nil {
		return source{}, err
	}
	if len(f.refusals) > 0 {
		return source{}, fmt.Errorf("%s; remove what you can do without", strings.Join(f.refusals, "; "))
	}
	if f.verbosity.setting != nil {
		f.values = append(f.values, f.verbosity)
	}
	for _, set := range []func() error{f.setTLS, f.setAccess, f.setEncryption} {
		if err := set(); err != nil {
			return source{}, err
		}
	}
	f.setListeners(path)
	f.setCluster(local)
	return f.source, nil
}

func (f *natsFile) readBlock(block entry, keys natsKeys) error {
	return f.readKeys(block, keys, func(e entry) {
		switch {
		case strings.ContainsAny(e.key, "{["): // the rest of it may be a secret
			f.refusals = append(f.refusals, fmt.Sprintf("%s line %d: a bracket is taken for part of a key, unless a space comes before it", e.file, e.line))
		case keys.seemsProtective(e):
			f.refuse(e, "the key is unknown here, and looks meant to protect the server")
		default:
			f.ignore(e, keys.explainUnknown(e.key))
		}
	})
}

// readGuard is for a block that is all about protection, so that no unknown key in it is harmless.
// It does not repeat one, which may be part of a password that needed quotes.
func (f *natsFile) readGuard(block entry, table natsKeys) error {
	keys := spelled(table)
	return f.readKeys(block, keys, func(e entry) {
		e.path = block.path
		f.refuse(e, "a key is unknown here, and looks meant to protect the server"+suggest(closest(e.key, slices.Sorted(maps.Keys(keys)))))
	})
}

func (f *natsFile) refuse(e entry, reason string) {
	f.refusals = append(f.refusals, e.origin()+": "+reason)
}

func (f *natsFile) readKeys(block entry, keys natsKeys, unknown func(entry)) error {
	if !block.isBlock() {
		return block.errorf("expected a block in braces")
	}
	for _, e := range block.children() {
		key, known := keys[e.key]
		switch {
		case known:
			if err := key.read(f, e); err != nil {
				return err
			}
		case !e.variable:
			unknown(e)
		}
	}
	return nil
}

func (keys natsKeys) explainUnknown(key string) string {
	if s := lookup(key); s != nil {
		return "in this format the key is unknown; set " + s.variable()
	}
	if near := closest(key, slices.Sorted(maps.Keys(keys))); near != "" {
		return "the key is unknown; did you mean " + near + "?"
	}
	return "the key is unknown"
}

func (f *natsFile) ignore(e entry, reason string) {
	f.warnings = append(f.warnings, strings.TrimSuffix(e.origin()+" has no effect: "+reason, ": "))
}

// sets is a key that means just what one of our settings does.
func sets(key string) natsKey {
	return reads(func(f *natsFile, e entry) error {
		text, err := e.text()
		f.set(key, text, e.origin())
		return err
	})
}

// setsIfPositive is sets for a limit whose zero asks for the default. So does a
// negative one, which to nats-server is no limit.
func setsIfPositive(key string) natsKey {
	return reads(func(f *natsFile, e entry) error {
		if n, ok := e.value.(int64); ok && n <= 0 {
			return nil
		}
		return sets(key).read(f, e)
	})
}

// quotedSize counts in powers of 1024, though the same without quotes counts in thousands.
var quotedSize = regexp.MustCompile(`^[0-9]+[KMGT]$`)

// setsQuota takes a negative size for no quota: nats-server then goes by the machine's.
func setsQuota(quota proto.Quota) natsKey {
	return reads(func(f *natsFile, e entry) error {
		text, err := e.text()
		if n, _ := e.value.(int64); n < 0 {
			text = off
		} else if quotedSize.MatchString(text) {
			text += "B"
		}
		f.set(quota.Setting, text, e.origin())
		return err
	})
}

func (f *natsFile) readMaxPayload(e entry) error {
	if n, _ := e.value.(int64); n > maxPayloadBytes {
		e.value = int64(f.lowerPayload(int(min(n, math.MaxInt)), e.origin()))
	}
	return setsIfPositive(keyMaxPayload).read(f, e)
}

func (f *natsFile) readMaxControlLine(e entry) error {
	reason := "the limit is always " + strconv.Itoa(natswire.MaxControlLine) + " bytes"
	if n, _ := e.value.(int64); n > 0 && n < natswire.MaxControlLine {
		return refused(reason).read(f, e)
	}
	return ignored(reason).read(f, e)
}

// readVerbosity lets trace beat debug, in whichever order they come.
func (f *natsFile) readVerbosity(e entry) error {
	on, ok := e.value.(bool)
	if !ok {
		return e.errorf("expected true or false")
	}
	if level, _, _ := strings.Cut(e.key, "_"); on && f.verbosity.text != "trace" {
		f.verbosity = value{setting: lookup(keyLogLevel), text: level, origin: e.origin()}
	}
	return nil
}

// serverTags is the tag setting for nats-server's tags, which need not be key:value.
var serverTags = define(keyTag, kindList, "", "", listOf(parseWord), func(c *Config) *[]string { return &c.Tags })

func (f *natsFile) readTags(e entry) error {
	var tags []string
	for _, item := range e.items() {
		tag, err := item.text()
		switch {
		case err != nil:
			return err
		case strings.Contains(tag, ","):
			return e.errorf("a tag cannot hold a comma; write a list, such as [a, b]")
		case strings.EqualFold(tag, "!jetstream"):
			return refused("!jetstream would not keep streams off this node; use flotilla node drain").read(f, e)
		}
		tags = append(tags, tag)
	}
	f.values = append(f.values, value{setting: serverTags, text: strings.Join(tags, ","), origin: e.origin()})
	return nil
}

func (f *natsFile) readJetStream(e entry) error {
	if e.isBlock() {
		return f.readBlock(e, jetStreamKeys)
	}
	return f.readJetStreamSwitch(e)
}

func (f *natsFile) readJetStreamSwitch(e entry) error {
	on, err := e.enabled()
	if !on {
		f.ignore(e, "JetStream is always on")
	}
	return err
}
