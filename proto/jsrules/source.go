package jsrules

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/natswire"
)

const everything = ">"

// Selection returns a source's filters and destinations, as SourceHeader spells them.
func Selection(s *proto.Source) string {
	if len(s.Transforms) == 0 {
		return cmp.Or(s.Filter, everything) + " " + everything
	}
	var filters, dests []string
	for _, t := range s.Transforms {
		filters, dests = append(filters, cmp.Or(t.Source, everything)), append(dests, cmp.Or(t.Dest, everything))
	}
	return strings.Join(filters, "\f") + " " + strings.Join(dests, "\f")
}

// Sourced is where a source copied a message from.
type Sourced struct {
	Stream, Selection string
	Seq               uint64
}

// ReadSourced reads SourceHeader, "<stream> <sequence> <filters> <destinations>", and
// ignores any later fields. Before version 2.10 of nats-server there were only the first two.
func ReadSourced(header []byte) (p Sourced, copied bool) {
	fields := strings.Split(string(natswire.Value(header, SourceHeader)), " ")
	if len(fields) == 2 {
		fields = append(fields, everything, everything)
	}
	if len(fields) < 4 {
		return Sourced{}, false
	}
	seq, err := strconv.ParseUint(fields[1], 10, 64)
	return Sourced{Stream: fields[0], Selection: fields[2] + " " + fields[3], Seq: seq}, err == nil
}
