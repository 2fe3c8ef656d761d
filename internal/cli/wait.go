package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/internal/wake"
)

// stallPolls is how many polls in a row may find work stalled. One proves little:
// a node may be restarting, or the server asked may not have the latest news.
const stallPolls = 20

// stalled says why work cannot end without the operator.
type stalled string

func (s stalled) Error() string { return string(s) }

// interruptible returns the call under a context that a signal ends, for commands
// that have something to clear up or to say.
func (c *call) interruptible() (*call, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	return c.with(ctx), stop
}

func (c *call) progress(title string) *display.Progress {
	out := c.cmd.ErrOrStderr()
	return display.NewProgress(out, c.isTerminal(out) && os.Getenv("TERM") != "dumb", title)
}

// pause waits until the next poll is due.
func (c *call) pause() error {
	if !wake.Sleep(c.ctx, c.interval) {
		return c.ctx.Err()
	}
	return nil
}

// persist repeats an attempt that is safe to repeat, for as long as --retry-for
// allows. It tells retrying of each failure that it rides out.
func (c *call) persist(attempt func() error, retrying func(error)) error {
	var since time.Time
	for {
		began := time.Now()
		err := attempt()
		if !transient(err) {
			return err
		}
		// An attempt that broke off after so long had been at work, so this is a new outage.
		if since.IsZero() || (brokeOff(err) && time.Since(began) > c.timeout) {
			since = time.Now()
		}
		if time.Since(since) >= c.retryFor {
			return fmt.Errorf("gave up after %v: %w", c.retryFor, err)
		}
		retrying(err)
		if err := c.pause(); err != nil {
			return err
		}
	}
}

// persistAloud is persist for a command with no progress to show. It notes the first failure.
func (c *call) persistAloud(attempt func() error) error {
	warned := false
	return c.persist(attempt, func(err error) {
		if !warned {
			c.note("%s", retryingText(err))
		}
		warned = true
	})
}

func retryingText(err error) string { return "retrying: " + display.OneLine(err.Error()) }

// watch polls work that the cluster does by itself, until it is done.
func (c *call) watch(title string, poll func(*call) (step display.Step, done bool, err error)) error {
	c, stop := c.interruptible()
	defer stop()
	progress := c.progress(title)
	defer progress.Close()
	for stalls := 0; ; {
		var step display.Step
		var done bool
		err := c.persist(func() (err error) {
			step, done, err = poll(c)
			return err
		}, func(err error) { progress.Show(display.Step{Text: retryingText(err)}) })

		if _, stall := errors.AsType[stalled](err); !stall {
			stalls = 0
		} else if stalls++; stalls < stallPolls {
			err = nil
		}
		if err == nil && !done {
			progress.Show(step)
			err = c.pause()
		}
		switch {
		case err != nil && c.ctx.Err() != nil:
			return errors.New("interrupted; the cluster carries on with the work")
		case transient(err):
			return fmt.Errorf("%w; the cluster carries on with the work", err)
		case err != nil || done:
			return err
		}
	}
}

// job is work that lasts as long as one request does.
type job struct {
	title string
	run   func(*call) error
	// measure runs beside run. When it fails, the last step stays on show.
	measure func(*call) (display.Step, error)
	// repeatable work is started again when its server goes away.
	repeatable bool
	// interrupted says where Ctrl-C leaves things.
	interrupted string
}

// setback is a failure that a job rode out. It takes the place of the job's
// progress for long enough to be read.
type setback struct {
	err error
	at  time.Time
}

const setbackShown = 3 * time.Second

func (s *setback) fresh() bool { return s != nil && time.Since(s.at) < setbackShown }

func (c *call) perform(j job) error {
	c, stop := c.interruptible()
	defer stop()
	progress := c.progress(j.title)
	defer progress.Close()

	running, finished := context.WithCancel(c.ctx)
	defer finished()
	var latest atomic.Pointer[setback]
	outcome := make(chan error)
	go func() {
		var err error
		if j.repeatable {
			err = c.persist(func() error { return j.run(c) }, func(err error) { latest.Store(&setback{err, time.Now()}) })
		} else {
			err = j.run(c)
		}
		finished()
		outcome <- err
	}()
	for beside := c.aside(running); beside.pause() == nil; {
		if s := latest.Load(); s.fresh() {
			progress.Show(display.Step{Text: retryingText(s.err)})
		} else if step, err := j.measure(beside); err == nil {
			progress.Show(step)
		}
	}
	err := <-outcome
	if err != nil && c.ctx.Err() != nil {
		return errors.New("interrupted; " + j.interrupted)
	}
	return err
}
