package differential

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
)

// longestLag is how long nats-server is given to agree with a read of Flotilla's.
func longestLag() time.Duration { return *patience / 4 }

// side is one run of a scenario, on one system. In what a scenario sends and in
// its record, "~" stands for a name that no other scenario uses.
type side struct {
	system
	t        *testing.T
	scenario string
	name     string     // what "~" stands for
	replicas int        // of the streams that do not say
	conn     *nats.Conn // makes the requests
	far      *nats.Conn // on another node
	third    *nats.Conn // on the last

	aliases  []string // pairs of a made-up text and its name in the record
	seen     record
	expected record // Flotilla's, while nats-server runs and agrees with it
}

func newSide(t *testing.T, on system, scenario string, number int, expected record) *side {
	s := &side{system: on, t: t, scenario: scenario, name: fmt.Sprintf("D%05d", number), replicas: 1, expected: expected}
	s.alias(s.name, "~")
	s.conn, s.far, s.third = s.connect(number), s.connect(number+1), s.connect(number+2)
	t.Cleanup(s.deleteStreams)
	return s
}

func (s *side) connect(node int, options ...nats.Option) *nats.Conn {
	s.t.Helper()
	options = append(options, nats.NoReconnect(), nats.Timeout(harness.Patience))
	conn, err := nats.Connect(s.Nodes[node%len(s.Nodes)].URL(), options...)
	s.check(err)
	s.t.Cleanup(conn.Close)
	return conn
}

// deleteStreams keeps idle streams from slowing later scenarios, or showing in their counts.
func (s *side) deleteStreams() {
	for path, name := range flatten(s.ask(s.conn, "$JS.API.STREAM.NAMES", "")) {
		if strings.HasPrefix(path, "streams.") && strings.Contains(name, s.name) {
			s.ask(s.conn, "$JS.API.STREAM.DELETE."+strings.Trim(name, `"`), "")
		}
	}
}

func (s *side) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("after %d steps: %v", len(s.seen), err)
	}
}

func (s *side) expand(text string) string { return strings.ReplaceAll(text, "~", s.name) }

// alias hides a made-up text, such as an ephemeral consumer's name, from now on.
func (s *side) alias(text, name string) {
	if text != "" {
		s.aliases = append(s.aliases, text, name)
	}
}

var spaces = regexp.MustCompile(`\s+`)

func (s *side) observation(step string, answer fields) observation {
	hide := strings.NewReplacer(s.aliases...).Replace
	step = strings.TrimSpace(spaces.ReplaceAllString(normalText(hide(step)), " "))
	return observation{fmt.Sprintf("%.300s", step), answer.normal(hide)}
}

// note records a value, and returns its fields as they came.
func (s *side) note(step string, value any) fields {
	answer := flatten(value)
	s.seen = append(s.seen, s.observation(step, answer))
	return answer
}

// outcome records what a client library returned.
func (s *side) outcome(step string, value any, err error) {
	s.note(step, result(value, err))
}

func result(value any, err error) any {
	if err != nil {
		return map[string]string{"error": err.Error()}
	}
	return value
}

// look records a read that changes nothing. Flotilla is asked once, and
// nats-server until it has caught up.
func (s *side) look(step string, read func() any) fields {
	if s.lags && s.system == product {
		time.Sleep(100 * time.Millisecond) // under -self there is no record to wait for
	}
	value := read()
	for deadline := time.Now().Add(longestLag()); s.behind(step, value); value = read() {
		if time.Now().After(deadline) {
			s.expected = nil // the scenario has failed, and more waiting would only slow it
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return s.note(step, value)
}

func (s *side) behind(step string, value any) bool {
	return len(s.seen) < len(s.expected) && !agree(s.scenario, s.expected[len(s.seen)], s.observation(step, flatten(value)))
}
