package differential

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// message makes a message, with header lines such as "Nats-Msg-Id: 1".
func (s *side) message(subject, body string, header ...string) *nats.Msg {
	usedSubjects.Store(subject, true)
	m := nats.NewMsg(s.expand(subject))
	m.Data = []byte(s.expand(body))
	for _, line := range header {
		name, value, _ := strings.Cut(s.expand(line), ": ")
		m.Header.Add(name, value)
	}
	return m
}

// shown is all that a client sees of a message.
type shown struct {
	Subject string            `json:"subject"`
	Reply   string            `json:"reply,omitempty"`
	Header  map[string]string `json:"header,omitempty"`
	Body    string            `json:"body,omitempty"`
}

func show(m *nats.Msg) shown {
	header := map[string]string{}
	for name, values := range m.Header {
		header[name] = strings.Join(values, "\n")
	}
	return shown{m.Subject, m.Reply, header, string(m.Data)}
}

var onlyReads = regexp.MustCompile(`^\$JS\.API\.((STREAM|CONSUMER)\.(INFO|NAMES|LIST|MSG\.GET)|DIRECT\.GET)`)

// request repeats a read that nats-server drops, as it does while a group is being formed or removed.
func (s *side) request(conn *nats.Conn, m *nats.Msg) (*nats.Msg, error) {
	if s.lags && onlyReads.MatchString(m.Subject) {
		for deadline := time.Now().Add(*patience); time.Now().Before(deadline); {
			if answer, err := conn.RequestMsg(m, time.Second); !errors.Is(err, nats.ErrTimeout) {
				return answer, err
			}
		}
	}
	return conn.RequestMsg(m, *patience)
}

// ask makes a request, and returns the JSON in its answer, or else the message.
// Nothing is recorded.
func (s *side) ask(conn *nats.Conn, subject, body string, header ...string) any {
	s.t.Helper()
	m, err := s.request(conn, s.message(subject, body, header...))
	if errors.Is(err, nats.ErrNoResponders) {
		return result(nil, err)
	}
	if err != nil {
		s.check(fmt.Errorf("%s %.200s %v: %w", subject, body, header, err))
	}
	if len(m.Header) == 0 && json.Valid(m.Data) {
		return json.RawMessage(m.Data)
	}
	return show(m)
}

func describe(subject, body string, header ...string) string {
	return fmt.Sprintf("%s %.240s %s", subject, body, strings.Join(header, ", "))
}

var changesSubscriptions = regexp.MustCompile(`^(STREAM|CONSUMER)\.(DURABLE\.)?(CREATE|UPDATE|DELETE)\.`)

// api records a call of the JetStream API.
func (s *side) api(path, body string, header ...string) fields {
	s.t.Helper()
	answer := s.note(describe(path, body, header...), s.ask(s.conn, "$JS.API."+path, body, header...))
	if answer["error"] == "" && changesSubscriptions.MatchString(path) {
		s.settle()
	}
	return answer
}

// read is api for a call that changes nothing.
func (s *side) read(path, body string) fields {
	s.t.Helper()
	return s.look(describe(path, body), func() any { return s.ask(s.conn, "$JS.API."+path, body) })
}

// publish records a publish and its acknowledgement.
func (s *side) publish(subject, body string, header ...string) fields {
	s.t.Helper()
	return s.note("publish "+describe(subject, body, header...), s.ask(s.conn, subject, body, header...))
}

// fill publishes to "~.<token>" for each token, with the token as the body.
func (s *side) fill(tokens string) {
	s.t.Helper()
	for token := range strings.FieldsSeq(tokens) {
		s.publish("~."+token, token)
	}
	s.converge()
}

// send publishes without a reply subject.
func (s *side) send(subject, body string, header ...string) {
	s.t.Helper()
	s.check(s.conn.PublishMsg(s.message(subject, body, header...)))
}

// object joins members such as `"max_msgs":3`, of which any may be empty.
func object(members ...string) string {
	var present []string
	for _, member := range members {
		if member != "" {
			present = append(present, member)
		}
	}
	return "{" + strings.Join(present, ",") + "}"
}

// streamConfig adds the name, and unless settings has them or is a mirror's,
// the replicas and the subjects "<name>.>".
func (s *side) streamConfig(name, settings string) string {
	var subjects, replicas string
	if !strings.Contains(settings, `"subjects"`) && !strings.Contains(settings, `"mirror"`) {
		subjects = fmt.Sprintf(`"subjects":["%s.>"]`, name)
	}
	if !strings.Contains(settings, `"num_replicas"`) {
		replicas = fmt.Sprintf(`"num_replicas":%d`, s.replicas)
	}
	return object(settings, fmt.Sprintf(`"name":%q`, name), subjects, replicas)
}

// stream creates a stream that the scenario cannot go on without.
func (s *side) stream(name, settings string) {
	s.t.Helper()
	s.need(s.api("STREAM.CREATE."+name, s.streamConfig(name, settings)))
}

func (s *side) update(name, settings string) fields {
	s.t.Helper()
	return s.api("STREAM.UPDATE."+name, s.streamConfig(name, settings))
}

func (s *side) need(answer fields) {
	s.t.Helper()
	if answer["error"] != "" {
		s.t.Fatalf("%s: %s", s.seen[len(s.seen)-1].step, answer["error"])
	}
}

const explicit = `"ack_policy":"explicit"`

// putConsumer creates or updates a durable consumer of the stream "~".
func (s *side) putConsumer(name string, settings ...string) fields {
	s.t.Helper()
	s.converge()
	config := object(append(settings, fmt.Sprintf(`"durable_name":%q`, name))...)
	return s.api("CONSUMER.CREATE.~."+name, `{"config":`+config+`,"stream_name":"~"}`)
}

// consumer is putConsumer for one that the scenario cannot go on without.
func (s *side) consumer(name string, settings ...string) {
	s.t.Helper()
	s.need(s.putConsumer(name, settings...))
}

func (s *side) consumerInfo(name string) fields {
	s.t.Helper()
	return s.read("CONSUMER.INFO.~."+name, "")
}

func (s *side) streamInfo(name string) fields {
	s.t.Helper()
	return s.read("STREAM.INFO."+name, `{"deleted_details":true,"subjects_filter":">"}`)
}

// contents records a stream's state and every message in it.
func (s *side) contents(name string) {
	s.t.Helper()
	for next, left := 1, s.streamInfo(name).number("state.messages"); left > 0; left-- {
		next = s.read("STREAM.MSG.GET."+name, fmt.Sprintf(`{"seq":%d,"next_by_subj":">"}`, next)).number("message.seq") + 1
	}
}
