package config

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The sections of an appsettings.json, as prefixes of paths.
const (
	inMelon         = melonRoot + ":"
	inTLS           = inMelon + "TcpTls:"
	inSecurity      = inMelon + "Security:"
	inCluster       = inMelon + "Cluster:"
	inGC            = inMelon + "QueueGC:"
	inObservability = inMelon + "Observability:"
	inPrometheus    = inObservability + "Prometheus:"
	inOTLP          = inObservability + "Otlp:"
)

// melonDefaults are those of MelonMQ's that differ from ours. They come with its file, not with its variables.
var melonDefaults = [][2]string{
	{keyQueueCapacity, "10000"}, {keyQueueMaxConnections, "1000"}, {keyAllowedOrigins, "http://localhost:3000,http://localhost:9090"},
	{keyOTLPInterval, "5s"},
}

// melon is an appsettings.json and the MelonMQ__* variables, on their way to becoming settings.
// Either may be absent.
type melon struct {
	*tree
	source
	file string // the appsettings.json, or empty
	// staged means that ASP.NET's environment is for production, and shortfalls are what MelonMQ would then miss.
	staged     bool
	shortfalls []string
	// hosts is an AllowedHosts that admits only some.
	hosts *leaf
}

// readMelon is given the settings so far, since MelonMQ's may name only half of an address.
func readMelon(file source, env environment, before *Config, local locator) (*melon, error) {
	m := &melon{tree: newTree(file.appLeaves, env.melon), file: file.appSettings}
	if m.file != "" {
		for _, d := range melonDefaults {
			m.set(d[0], d[1], "MelonMQ's default")
		}
	}
	if m.staged = strings.EqualFold(env.stage, "Production") || strings.EqualFold(env.stage, "Staging"); m.staged {
		m.set(keyProduction, "true", environmentVariable)
	}
	httpPort := m.readListeners(before)
	m.readLimits()
	m.readGC()
	m.readObservability()
	m.readLogLevel()
	m.readAccess()
	m.readCluster(httpPort, local)
	if err := m.checkUnknown(); err != nil { // first, since a misspelt key explains a missing one
		return nil, err
	}
	return m, m.err
}

// ignore warns of each of the paths that is given.
func (m *melon) ignore(reason string, paths ...string) {
	for _, path := range paths {
		if v, given := m.single(path); given {
			m.warn("%s has no effect: %s", v.origin(), reason)
		}
	}
}

// skip passes over the keys of a section that is switched off.
func (m *melon) skip(section string, keys ...string) {
	for _, key := range keys {
		m.single(section + key)
	}
}

// setNumber is for a number that means what one of our settings does, in the given unit.
func (m *melon) setNumber(key, path string, least int, unit string) {
	if n, v, given := m.atLeast(path, least); given {
		m.set(key, strconv.Itoa(n)+unit, v.origin())
	}
}

// readListeners returns HttpPort, or zero.
func (m *melon) readListeners(before *Config) (httpPort int) {
	host, hostGiven := m.trimmed(inMelon + "TcpBindAddress")
	if _, err := netip.ParseAddr(unbracket(host.text)); hostGiven && err != nil && !isLoopback(host.text) {
		m.failf(host, "%q is neither an IP address nor localhost", host.text)
	}
	port, v, given := m.number(inMelon+"TcpPort", 1, math.MaxUint16)
	if hostGiven {
		v = host
	}
	if given || hostGiven {
		m.setListener(keyQueueAddr, before.QueueAddr, unbracket(host.text), port, v)
	}
	if httpPort, v, given = m.number(inMelon+"HttpPort", 1, math.MaxUint16); given {
		m.setListener(keyHTTPAddr, before.HTTPAddr, "", httpPort, v)
	}
	if v, _ := m.trimmed("AllowedHosts"); v.text != "" && !slices.Contains(strings.Split(v.text, ";"), "*") {
		m.hosts = &v
	}
	return httpPort
}

// setListener takes an empty host, or a zero port, from the address so far.
func (m *melon) setListener(key, before, host string, port int, v leaf) {
	oldHost, oldPort, _ := net.SplitHostPort(cmp.Or(before, lookup(key).fallback))
	if port != 0 {
		oldPort = strconv.Itoa(port)
	}
	m.set(key, net.JoinHostPort(cmp.Or(host, oldHost), oldPort), v.origin())
}

func (m *melon) readLimits() {
	if v, given := m.single(inMelon + "DataDirectory"); given {
		m.set(keyDataDir, v.text, v.origin())
	}
	if n, v, given := m.atLeast(inMelon+"MaxMessageSize", 1024); given {
		m.set(keyQueueMaxMessageSize, strconv.Itoa(m.lowerPayload(n, v.origin())), v.origin())
	}
	m.setNumber(keyQueueCapacity, inMelon+"ChannelCapacity", 1, "")
	m.setNumber(keyQueueMaxConnections, inMelon+"MaxConnections", 1, "")
	m.setNumber(keyQueueIdleTimeout, inMelon+"ConnectionTimeout", 1, "ms")
	m.ignore("writes are batched without a timer", inMelon+"BatchFlushMs")
	m.ignore("disk space is reclaimed without a threshold", inMelon+"CompactionThresholdMB")
	m.ignore("clients choose when to send heartbeats", inMelon+"HeartbeatInterval")
}

func (m *melon) readGC() {
	if v, given := m.single(inGC + "Enabled"); given {
		m.set(keyQueueGC, v.text, v.origin())
	}
	if only, v := m.boolean(inGC+"OnlyNonDurable", true); v.text != "" {
		m.set(keyQueueGCDurable, strconv.FormatBool(!only), v.origin())
	}
	m.setNumber(keyQueueGCInterval, inGC+"IntervalSeconds", 1, "s")
	m.setNumber(keyQueueGCIdle, inGC+"InactiveThresholdSeconds", 1, "s")
	m.setNumber(keyQueueMaxQueues, inGC+"MaxQueues", 0, "")
}

func (m *melon) readObservability() {
	route, given := m.trimmed(inPrometheus + "EndpointPath")
	if given && !strings.HasPrefix(route.text, "/") {
		m.failf(route, "the path must begin with /")
	}
	if on, v := m.boolean(inPrometheus+"Enabled", true); !on {
		m.set(keyMetricsPath, off, v.origin())
	} else if given {
		m.set(keyMetricsPath, route.text, route.origin())
	}
	m.readService()
	m.readOTLP()
}

func (m *melon) readService() {
	var attributes []string
	var origin string
	for _, a := range [][2]string{{"service.name", "ServiceName"}, {"service.version", "ServiceVersion"}} {
		if v, _ := m.trimmed(inObservability + a[1]); v.text != "" {
			attributes, origin = append(attributes, a[0]+"="+url.PathEscape(v.text)), v.origin()
		}
	}
	if len(attributes) > 0 {
		m.set(keyOTLPAttributes, strings.Join(attributes, ","), origin)
	}
}

func (m *melon) readOTLP() {
	on, enabled := m.boolean(inOTLP+"Enabled", false)
	if !on {
		if m.skip(inOTLP, "Endpoint", "Protocol", "Headers", "EnableMetrics", "EnableTraces", "MetricsExportIntervalMs", "TimeoutMs"); enabled.text != "" {
			m.set(keyOTLPEndpoint, off, enabled.origin())
		}
		return
	}
	endpoint, _ := m.trimmed(inOTLP + "Endpoint")
	if _, err := parseWebURL(endpoint.text); err != nil {
		m.failf(endpoint, "%v", err)
	}
	m.set(keyOTLPEndpoint, endpoint.text, endpoint.origin())
	if protocol, v := m.choice(inOTLP+"Protocol", OTLPOverHTTP, OTLPOverGRPC); v.text != "" {
		m.set(keyOTLPProtocol, protocol, v.origin())
	}
	if v, _ := m.trimmed(inOTLP + "Headers"); v.text != "" {
		m.set(keyOTLPHeaders, v.text, v.origin())
	}
	m.setNumber(keyOTLPInterval, inOTLP+"MetricsExportIntervalMs", 500, "ms")
	m.setNumber(keyOTLPTimeout, inOTLP+"TimeoutMs", 1000, "ms")

	metrics, metricsAt := m.boolean(inOTLP+"EnableMetrics", true)
	traces, tracesAt := m.boolean(inOTLP+"EnableTraces", true)
	switch {
	case !metrics && !traces:
		m.set(keyOTLPEndpoint, off, tracesAt.origin())
	case !metrics:
		m.set(keyOTLPSignals, OTLPTraces, metricsAt.origin())
	case !traces:
		m.set(keyOTLPSignals, OTLPMetrics, tracesAt.origin())
	}
}

func (m *melon) readLogLevel() {
	level, v := m.choice("Logging:LogLevel:Default", "information", "trace", "debug", "warning", "error", "critical", "none")
	if v.text != "" {
		ours := map[string]string{"information": "info", "warning": "warn", "critical": "error", "none": "error"}
		m.set(keyLogLevel, cmp.Or(ours[level], level), v.origin())
	}
}

// settleMelon decides what MelonMQ's settings leave unsaid, now that variables and flags have had their say.
func (l *loader) settleMelon(m *melon) error {
	if m.file != "" {
		// The file's author has asked for neither of these listeners.
		if !l.isGiven(keyNATSAddr) {
			l.NATSAddr = ""
		}
		if !l.isGiven(keySQSAddr) && !l.SQS.RequireAuth {
			l.SQSAddr = ""
		}
		// With no cluster in sight, a listener that the file knows nothing of could only be in another node's way.
		if !slices.ContainsFunc([]string{keyClusterAddr, keyJoin, keyExpect, keyClusterKey, keyClusterKeyFile}, l.isGiven) {
			l.ClusterAddr = ""
		}
		l.checkDataDirectory()
	}
	if m.staged {
		origins := demand{len(l.AllowedOrigins) > 0 || !l.isGiven(keyAllowedOrigins), "an origin in " + inSecurity + "AllowedOrigins"}
		l.melonShortfalls = append(m.shortfalls, unmet(origins)...)
	}
	return l.checkAllowedHosts(m.hosts)
}

// checkDataDirectory warns of a first start where MelonMQ may have left messages.
func (l *loader) checkDataDirectory() {
	entries, _ := os.ReadDir(l.DataDir) // if it cannot be read, the node says why
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name() == "lost+found" || e.Name()[0] == '.' })
	if len(entries) > 0 && !hasRun(l.DataDir) {
		l.Warnings = append(l.Warnings, fmt.Sprintf(
			"%s: %s already holds files; Flotilla does not read MelonMQ's, so it starts with no queues", l.describe(keyDataDir), l.DataDir))
	}
}
