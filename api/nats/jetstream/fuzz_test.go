package jetstream

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// refusing is an engine that refuses whatever fake does not serve.
type refusing struct{ *fake }

var errRefused = proto.Errorf(proto.CodeUnavailable, "refused")

func (refusing) UpdateStream(context.Context, proto.StreamConfig) (*proto.StreamInfo, error) {
	return nil, errRefused
}

func (refusing) StreamInfo(context.Context, string, proto.InfoOptions) (*proto.StreamInfo, error) {
	return nil, errRefused
}

func (refusing) ConsumerInfo(context.Context, string, string) (*proto.ConsumerInfo, error) {
	return nil, errRefused
}

func (refusing) Consumers(context.Context, string, int, int) ([]*proto.ConsumerInfo, int, error) {
	return nil, 0, errRefused
}

func (refusing) Restore(context.Context, io.Reader, proto.RestoreOptions) (*proto.Restored, error) {
	return nil, errRefused
}

func (refusing) Purge(context.Context, string, proto.Purge) (uint64, error) { return 0, errRefused }
func (refusing) RemoveMessage(context.Context, string, proto.Remove) error  { return errRefused }
func (refusing) DeleteConsumer(context.Context, string, string) error       { return errRefused }
func (refusing) StepDown(context.Context, string, string) (string, error)   { return "", errRefused }
func (refusing) ReplacePeer(context.Context, string, string, string) error  { return errRefused }
func (refusing) Backup(context.Context, string, io.Writer) error            { return errRefused }
func (refusing) StepDownMeta(context.Context, string) (string, error)       { return "", errRefused }
func (refusing) RemoveNode(context.Context, string) error                   { return errRefused }
func (refusing) Cluster() proto.ClusterInfo                                 { return proto.ClusterInfo{} }

// FuzzSession checks that no message to the API panics or keeps anything, and
// that every answer without a header is JSON.
func FuzzSession(f *testing.F) {
	bodies := []string{
		``, `{"offset":-1}`, `{"seq":1,"no_hdr":false}`, `{"peer":"n1"}`, `{"placement":{"preferred":"n1","tags":["t"]}}`,
		`{"name":"S","subjects":["a.>"],"max_age":1000000000,"metadata":{"k":"v"}}`,
		`{"sources":[{"name":"O","subject_transforms":[{"src":"a.*","dest":"b.$1"}]}],"republish":{"dest":"r.>"}}`,
		`{"group":"g"}`, `{"pause_until":"2100-01-01T00:00:00Z"}`,
		consumerBody(`"deliver_subject":"d","metadata":{"flotilla.order_by":"header:K"}`),
		consumerBody(`"durable_name":"C","ack_policy":"all","backoff":[1,2],"filter_subjects":["a"]`),
	}
	for _, e := range endpoints {
		for _, body := range bodies {
			f.Add(apiPrefix+e.path+".S.C"[:2*min(e.maxNames, 2)], "", body)
		}
	}
	f.Add(nextSubject, "Nats-Required-Api-Level: 1", `{"batch":2,"expires":100,"idle_heartbeat":10}`)
	f.Add(ackSubject, "", `-NAK {"delay":7}`)
	f.Add(ackSubject, "", `+NXT 3`)
	f.Add(apiPrefix+"DIRECT.GET.S.a", "", ``)
	f.Add(apiPrefix+"STREAM.SNAPSHOT.S", "", `{"deliver_subject":"inbox.2","chunk_size":1024}`)
	f.Add(apiPrefix+"STREAM.RESTORE.T", "", `{"config":{"name":"T"},"state":{}}`)
	f.Fuzz(func(t *testing.T, subject, header, body string) {
		engine := refusing{newFake(t)}
		service := NewService(ClusterName)
		session := service.NewAccount("tenant", ampleRoom).NewSession(t.Context(), engine, engine)
		session.Handle(&proto.CoreMessage{Subject: subject, Reply: "inbox", Header: []byte("NATS/1.0\r\n" + header + "\r\n\r\n"), Body: []byte(body)}, engine.Route(subject))
		session.Close(false)
		session.Wait()
		if held := engine.held.Load(); held != 0 || service.requests.Free().Count != nodeRequests || service.pulls.Free().Count != nodePulls {
			t.Errorf("left: %d bytes held, room for %d requests and %d pulls", held, service.requests.Free().Count, service.pulls.Free().Count)
		}
		for len(engine.sent) > 0 {
			answer := <-engine.sent
			if answer.header == "" && answer.body != "" && !strings.Contains(subject, "DIRECT") && !json.Valid([]byte(answer.body)) {
				t.Errorf("the answer %q is not JSON", answer.body)
			}
		}
	})
}
