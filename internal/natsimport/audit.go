package natsimport

import (
	"context"
	"slices"

	"github.com/flotillamq/flotilla/api/nats/jetstream"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// auditSubject is where NATS publishes an advisory for a request to its API.
const auditSubject = "$JS.EVENT.ADVISORY.API"

// auditor returns the stream through which this one stores the audit advisories, which
// may be itself, or else "". Such a stream grows with every look at it.
func (o *Origin) auditor(ctx context.Context, config *proto.StreamConfig, asked map[string]bool) (string, error) {
	if slices.ContainsFunc(config.Subjects, coversAudit) {
		return config.Name, nil
	}
	for _, source := range config.Origins() {
		if asked[source.Stream] || !selectsAudit(&source) {
			continue
		}
		asked[source.Stream] = true
		info, err := o.streamInfo(ctx, source.Stream, false)
		if isError(err, errNoStream) {
			continue
		} else if err != nil {
			return "", err
		}
		// An origin that cannot be translated is reported by its own plan, unless it is left out.
		if origin, err := jetstream.ParseStreamConfig(info.Config); err == nil {
			if name, err := o.auditor(ctx, &origin, asked); name != "" || err != nil {
				return name, err
			}
		}
	}
	return "", nil
}

func selectsAudit(s *proto.Source) bool {
	if len(s.Transforms) == 0 {
		return coversAudit(s.Filter)
	}
	return slices.ContainsFunc(s.Transforms, func(t proto.Transform) bool { return coversAudit(t.Source) })
}

func coversAudit(filter string) bool { return subject.FilterOf(filter).Match(auditSubject) }
