package natsimport

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const retryPause = 250 * time.Millisecond

// JetStream's numbers for the errors that the importer expects.
const (
	errNoMessage = 10037
	errNoStream  = 10059
	errDisabled  = 10076
	errNoAccount = 10039
)

// Access says how to reach NATS. Files go by their paths.
type Access struct {
	URL                       string // several may have commas between
	User, Password, Token     string
	CredsFile, NKeyFile       string
	CAFile, CertFile, KeyFile string
	TLSFirst                  bool
	Domain, InboxPrefix       string
	// Timeout bounds one request, and RetryFor the attempts at it.
	Timeout, RetryFor time.Duration
}

func (a *Access) options() ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("flotilla import"), nats.MaxReconnects(-1), nats.ReconnectWait(retryPause),
		nats.UserInfo(a.User, a.Password), nats.Token(a.Token),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // request reports them
	}
	if a.CredsFile != "" {
		options = append(options, nats.UserCredentials(a.CredsFile))
	}
	if a.CAFile != "" {
		options = append(options, nats.RootCAs(a.CAFile))
	}
	if a.CertFile != "" || a.KeyFile != "" {
		options = append(options, nats.ClientCert(a.CertFile, a.KeyFile))
	}
	if a.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if a.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(a.InboxPrefix))
	}
	if a.NKeyFile == "" {
		return options, nil
	}
	nkey, err := nats.NkeyOptionFromSeed(a.NKeyFile)
	return append(options, nkey), err
}

// Origin is the JetStream API of one NATS account.
type Origin struct {
	conn              *nats.Conn
	prefix            string
	timeout, retryFor time.Duration
	// mostListed is how many deleted sequences one reply is asked to hold.
	mostListed uint64
	// repeating is held for a request that has failed before. If NATS dropped the
	// connection because too many large replies were on their way, it will not again.
	repeating sync.Mutex
}

// Connect does not retry, so that a wrong address or password fails at once.
func Connect(access Access) (*Origin, error) {
	o := &Origin{prefix: "$JS.API.", timeout: access.Timeout, retryFor: access.RetryFor, mostListed: 1 << 20}
	if access.Domain != "" {
		o.prefix = "$JS." + access.Domain + ".API."
	}
	options, err := access.options()
	if err == nil {
		o.conn, err = nats.Connect(access.URL, options...)
	}
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		err = errors.New("its URL is malformed") // the error would quote it, password and all
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return o, nil
}

// Close ends the connection.
func (o *Origin) Close() { o.conn.Close() }

// apiError is JetStream's refusal of a request.
type apiError struct {
	Status      int    `json:"code"`
	Number      int    `json:"err_code"`
	Description string `json:"description"`
}

func (e *apiError) Error() string { return "NATS says: " + e.Description }

func isError(err error, number int) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.Number == number
}

// errNoLeader is for an answer that a group gave without its leader, and that may be stale.
var errNoLeader = errors.New("a stream or consumer on NATS has no leader")

// A reply reports the error that it holds, or that it amounts to.
type reply interface{ err() error }

type envelope struct {
	Error *apiError `json:"error"`
}

func (e *envelope) err() error {
	if e.Error == nil {
		return nil
	}
	return e.Error
}

// ask makes a request, and repeats it through elections and lost connections.
func ask[T any, R interface {
	*T
	reply
}](ctx context.Context, o *Origin, subject string, request any) (*T, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	for since, send := time.Now(), o.request; ; send = o.repeat {
		var answer T
		err := send(ctx, subject, body, R(&answer))
		if ctx.Err() != nil || !passing(err) {
			return &answer, cmp.Or(ctx.Err(), err)
		}
		if time.Since(since) >= o.retryFor {
			return nil, fmt.Errorf("gave up on %s after %v: %w", o.prefix+subject, o.retryFor, err)
		}
		if !wake.Sleep(ctx, retryPause) {
			return nil, ctx.Err()
		}
	}
}

func (o *Origin) repeat(ctx context.Context, subject string, body []byte, into reply) error {
	o.repeating.Lock()
	defer o.repeating.Unlock()
	return o.request(ctx, subject, body, into)
}

func (o *Origin) request(ctx context.Context, subject string, body []byte, into reply) error {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	m, err := o.conn.RequestWithContext(ctx, o.prefix+subject, body)
	if last := o.conn.LastError(); err != nil && errors.Is(last, nats.ErrPermissionViolation) {
		return last
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(m.Data, into); err != nil {
		return fmt.Errorf("the reply to %s is not JetStream's: %w", o.prefix+subject, err)
	}
	return into.err()
}

func passing(err error) bool {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e.Status == http.StatusServiceUnavailable && e.Number != errDisabled && e.Number != errNoAccount
	}
	return slices.ContainsFunc([]error{context.DeadlineExceeded, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, errNoLeader},
		func(kind error) bool { return errors.Is(err, kind) })
}

type page struct {
	Offset int `json:"offset"`
}

type namesReply struct {
	envelope
	Total   int      `json:"total"`
	Streams []string `json:"streams"`
}

// streamNames is the first request of a run. If nobody listens for it, waiting will not help.
func (o *Origin) streamNames(ctx context.Context) (names []string, err error) {
	if err := o.request(ctx, "INFO", nil, new(envelope)); errors.Is(err, nats.ErrNoResponders) {
		return nil, fmt.Errorf("nothing answers %sINFO: JetStream is off, or the domain is wrong", o.prefix)
	}
	for {
		reply, err := ask[namesReply](ctx, o, "STREAM.NAMES", page{len(names)})
		if err != nil {
			return nil, err
		}
		if names = append(names, reply.Streams...); len(reply.Streams) == 0 || len(names) >= reply.Total {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
	}
}

type messageReply struct {
	envelope
	Message struct {
		Subject string    `json:"subject"`
		Seq     uint64    `json:"seq"`
		Header  []byte    `json:"hdrs"`
		Body    []byte    `json:"data"`
		Time    time.Time `json:"time"`
	} `json:"message"`
}

// next returns the first message at or after a sequence, or nil. A direct get would
// be faster, but it rewrites the header, and a replica that is behind may answer it.
func (o *Origin) next(ctx context.Context, stream string, from uint64) (*proto.Stored, error) {
	reply, err := ask[messageReply](ctx, o, "STREAM.MSG.GET."+stream, map[string]any{"seq": from, "next_by_subj": ">"})
	if isError(err, errNoMessage) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m := &reply.Message
	if m.Seq < from {
		return nil, fmt.Errorf("NATS gave message %d when it was asked for one from %d on", m.Seq, from)
	}
	return &proto.Stored{Seq: m.Seq, Time: nanos(m.Time), Message: proto.Message{Subject: m.Subject, Header: m.Header, Body: m.Body}}, nil
}

// newest returns the last message of a span, or nil.
func (o *Origin) newest(ctx context.Context, stream string, span proto.Span) (found *proto.Stored, err error) {
	span.First = max(span.First, 1)
	for from := span.Last; span.First <= span.Last; from = span.First + (span.Last-span.First)/2 {
		switch m, err := o.next(ctx, stream, from); {
		case err != nil:
			return nil, err
		case m != nil && m.Seq <= span.Last:
			found, span.First = m, m.Seq+1
		default:
			span.Last = from - 1
		}
	}
	return found, nil
}

// nanos turns JetStream's "never", which is in the year 1 or 1970, into zero.
func nanos(t time.Time) int64 {
	if t.Unix() <= 0 {
		return 0
	}
	return t.UnixNano()
}
