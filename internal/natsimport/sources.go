package natsimport

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
	"github.com/flotillamq/flotilla/proto/natswire"
)

// NATS does not say how far a stream has copied a source. Its messages do, in a header,
// but the latest may have been consumed, and would then be copied again. So a source
// that has had time to catch up is taken to stand at the end of its origin.
const (
	// catchUpTime is how long after its origin's last message a source must have been heard from.
	catchUpTime = 500 * time.Millisecond
	// maxSilence is when NATS itself gives a source up as stalled.
	maxSilence = 10 * time.Second
)

type sourceInfo struct {
	Name       string `json:"name"`
	Filter     string `json:"filter_subject"`
	Transforms []struct {
		Source string `json:"src"`
		Dest   string `json:"dest"`
	} `json:"subject_transforms"`
	Lag    uint64        `json:"lag"`
	Silent time.Duration `json:"active"` // negative if it was never heard from
	Error  *apiError     `json:"error"`
}

func (s *sourceInfo) label() string {
	source := proto.Source{Stream: s.Name, Filter: s.Filter}
	for _, t := range s.Transforms {
		source.Transforms = append(source.Transforms, proto.Transform(t))
	}
	return labelOf(source)
}

// labelOf returns how a copied message's header names its source, less the sequence.
func labelOf(s proto.Source) string {
	filters, dests := []string{cmp.Or(s.Filter, ">")}, []string{">"}
	if len(s.Transforms) > 0 {
		filters, dests = nil, nil
	}
	for _, t := range s.Transforms {
		filters, dests = append(filters, cmp.Or(t.Source, ">")), append(dests, cmp.Or(t.Dest, ">"))
	}
	return s.Stream + " " + strings.Join(filters, "\f") + " " + strings.Join(dests, "\f")
}

// settleSources notes the positions of the sources that have caught up. One that is
// about to counts as unrest.
func (c *copier) settleSources(ctx context.Context) error {
	c.sources = map[string]uint64{}
	for _, s := range c.seen.Sources {
		if s.Lag > 0 || s.Error != nil || s.Silent < 0 || s.Silent > maxSilence {
			continue
		}
		origin, err := c.origin.streamInfo(ctx, s.Name, false)
		switch {
		case isError(err, errNoStream):
		case err != nil:
			return err
		case c.seen.Now.IsZero(): // before version 2.10
		case c.seen.Now.Add(-s.Silent).Sub(origin.State.LastTime) < catchUpTime:
			c.unrest = "is still copying from " + s.Name
		default:
			c.sources[s.label()] = origin.State.LastSeq
		}
	}
	return nil
}

// sourceStates says where the copy is to go on with its mirror or its sources.
func (c *copier) sourceStates(ctx context.Context) (states []proto.SourceState, err error) {
	config := &c.seen.config
	if config.Mirror != nil {
		return []proto.SourceState{{Key: config.Mirror.Key(), Seq: c.seen.State.LastSeq}}, nil
	}
	for _, s := range config.Sources {
		if _, known := c.sources[labelOf(s)]; !known {
			c.notes = append(c.notes, fmt.Sprintf("its source %s had not caught up, and goes on after the last message from it that is still stored", s.Stream))
		}
	}
	if err := c.searchHeaders(ctx); err != nil {
		return nil, err
	}
	for _, s := range config.Sources {
		states = append(states, proto.SourceState{Key: s.Key(), Seq: c.sources[labelOf(s)]})
	}
	return states, nil
}

// searchHeaders reads back from the stream's end, in growing spans, until it has a
// position for every source.
func (c *copier) searchHeaders(ctx context.Context) error {
	unknown := func(s proto.Source) bool {
		_, known := c.sources[labelOf(s)]
		return !known
	}
	first, last := max(c.seen.State.FirstSeq, 1), c.seen.State.LastSeq
	for width := uint64(laneMessages); last >= first && slices.ContainsFunc(c.seen.config.Sources, unknown); width *= 2 {
		span, latest := proto.Span{First: last - min(width-1, last-first), Last: last}, map[string]uint64{}
		err := c.origin.walk(ctx, c.name, span, func(run []proto.Stored) error {
			for _, m := range run {
				if label, seq, ok := readSourceHeader(m.Message.Header); ok {
					latest[label] = seq
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		maps.Copy(latest, c.sources)
		c.sources, last = latest, span.First-1
	}
	return nil
}

// readSourceHeader reads "<stream> <sequence> <filters> <destinations>", and ignores
// any later fields. Before version 2.10 there were only the first two.
func readSourceHeader(header []byte) (label string, seq uint64, ok bool) {
	fields := strings.Split(string(natswire.Value(header, jsrules.SourceHeader)), " ")
	if len(fields) == 2 {
		fields = append(fields, ">", ">")
	}
	if len(fields) < 4 {
		return "", 0, false
	}
	seq, err := strconv.ParseUint(fields[1], 10, 64)
	return fields[0] + " " + fields[2] + " " + fields[3], seq, err == nil
}
