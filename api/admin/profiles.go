package admin

import (
	"cmp"
	"context"
	"io"
	"maps"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

// These routes are those of net/http/pprof, which is not imported: that would also put them, and
// the command line with its secrets, on the default mux, where nobody logs in.
const profilePrefix = "/debug/pprof/"

const maxProfileSeconds = 120

// profiler records for a while, or if it has no start, takes a snapshot.
type profiler struct {
	start   func(io.Writer) error
	stop    func()
	seconds uint64 // by default
}

// profilers leaves out block and mutex, which would be empty: a node does not sample them.
var profilers = map[string]profiler{
	"profile": {pprof.StartCPUProfile, pprof.StopCPUProfile, 30},
	"trace":   {trace.Start, trace.Stop, 1},
	"allocs":  {}, "goroutine": {}, "heap": {}, "threadcreate": {},
}

const plainText = "text/plain; charset=utf-8"

func profileNames() []string { return slices.Sorted(maps.Keys(profilers)) }

func listProfiles(*call) (*file, error) {
	return textFile(plainText, strings.Join(profileNames(), "\n")+"\n"), nil
}

func getProfile(c *call) (*file, error) {
	name := c.r.PathValue("profile")
	p, known := profilers[name]
	seconds, secondsErr := c.number("seconds", 0, 1, maxProfileSeconds)
	debug, debugErr := c.number("debug", 0, 0, 2)
	switch err := cmp.Or(secondsErr, debugErr); {
	case !known:
		return nil, proto.Errorf(schema.CodeNotFound, "there is no profile %.100q, only %s", name, strings.Join(profileNames(), ", "))
	case err != nil:
		return nil, err
	case p.start == nil && seconds > 0:
		return nil, badRequest("%s is a snapshot, and takes no seconds: compare two with pprof's -diff_base", name)
	case p.start != nil && debug > 0:
		return nil, badRequest("%s cannot be shown as text, and takes no debug", name)
	}
	f := &file{mediaType: archiveType, name: name, write: func(w io.Writer) error {
		return c.session.Profile(c.ctx(), name, func(ctx context.Context) error {
			if p.start == nil {
				return pprof.Lookup(name).WriteTo(w, int(debug))
			}
			return p.record(ctx, w, time.Duration(cmp.Or(seconds, p.seconds))*time.Second)
		})
	}}
	if debug > 0 {
		f.mediaType, f.name = plainText, ""
	}
	return f, nil
}

func (p profiler) record(ctx context.Context, w io.Writer, duration time.Duration) error {
	if err := p.start(w); err != nil {
		return proto.Errorf(proto.CodeBusy, "this node records one at a time: %v", err)
	}
	defer p.stop()
	if !wake.Sleep(ctx, duration) {
		return ctx.Err()
	}
	return nil
}
