package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli/client"
	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/archive"
)

// maxDownloads bounds the tries at a backup that keeps breaking off, as one of
// damaged data would.
const maxDownloads = 3

func (a *app) backup() *cobra.Command {
	return Group("backup", "Back up streams to a file, and restore them", `  flotilla backup create cluster.backup
  flotilla backup restore cluster.backup`, a.backupCreate(), a.backupCheck(), a.backupRestore())
}

func (a *app) backupCreate() *cobra.Command {
	var stream string
	cmd := a.command(&cobra.Command{
		Use:   "create FILE",
		Short: "Back up the whole cluster, or one stream, while it runs",
		Long: `Back up the whole cluster, or one stream, with consumers and their positions. The
archive is written beside FILE, read back and verified, and only then named FILE.
A file that is already there is replaced only after asking.`,
		Example: `  flotilla backup create cluster.backup
  flotilla backup create orders.backup --stream ORDERS`,
	}, func(c *call) error { return createBackup(c, c.args[0], stream) })
	a.nameFlag(cmd, &stream, "stream", "STREAM", "back up only the stream with this `name`")
	return cmd
}

func createBackup(c *call, path, stream string) error {
	probe, request := client.Get("cluster"), client.Get("backup")
	if c.cmd.Flags().Changed("stream") {
		if stream == "" {
			return errors.New("--stream is empty")
		}
		probe, request = client.Get("streams", stream), client.Get("streams", stream, "backup")
	} else if c.tenant != "" {
		return errors.New("without --stream a backup holds every tenant, so --tenant does not apply")
	}
	request.Unbounded = true
	// A wrong address should fail now, and not be ridden out as an outage.
	if _, err := c.api.Do(c.ctx, probe, nil); err != nil {
		return err
	}
	replace, err := occupied(path)
	if err == nil && replace {
		err = c.confirm("overwrite %s", path)
	}
	if err != nil {
		return err
	}

	c, stop := c.interruptible() // the draft is removed, whenever the signal comes
	defer stop()
	draft, err := newDraft(path)
	if err != nil {
		return err
	}
	defer draft.discard()
	if err := download(c, request, draft.File); err != nil {
		return err
	}
	listing, bytes, err := checkArchive(c, draft.File)
	if err != nil {
		return fmt.Errorf("the backup was not verified, and is not kept: %w", err)
	}
	if err := draft.publish(replace); err != nil {
		return err
	}
	return showOwn(c, *listing, renderArchive(fmt.Sprintf("Wrote and verified %s (%s)", path, display.Bytes(bytes))))
}

func download(c *call, request client.Request, file *os.File) error {
	var received atomic.Uint64
	downloads := 0
	save := func(body io.Reader) error {
		received.Store(0)
		if err := file.Truncate(0); err != nil {
			return err
		}
		_, err := io.Copy(io.NewOffsetWriter(file, 0), meteredReader{c.ctx, body, &received})
		if downloads++; downloads >= maxDownloads && client.Transient(err) {
			return fmt.Errorf("the backup broke off %d times, and the node's log may say why: %s", downloads, err.Error())
		}
		return err
	}
	return c.perform(job{
		title: "Backing up", repeatable: true, interrupted: "no backup was kept",
		run: func(c *call) error { return c.api.Stream(c.ctx, request, save) },
		measure: func(*call) (display.Step, error) {
			return display.Step{Text: display.Bytes(received.Load()) + " received"}, nil
		},
	})
}

// meteredReader counts what is read, and stops when its context does.
type meteredReader struct {
	ctx   context.Context
	from  io.Reader
	count *atomic.Uint64
}

func (r meteredReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.from.Read(p)
	r.count.Add(uint64(n))
	return n, err
}

func transferred(done, total uint64) display.Step {
	return display.Step{Done: done, Total: total, Text: display.Bytes(done) + " of " + display.Bytes(total)}
}

// checkArchive verifies a file from its start, and returns its listing and its size.
func checkArchive(c *call, file *os.File) (listing *proto.Restored, bytes uint64, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("not a regular file")
	}
	bytes = uint64(info.Size())
	var read atomic.Uint64
	err = c.perform(job{
		title: "Checking", interrupted: "nothing has changed",
		run: func(c *call) (err error) {
			listing, err = archive.Check(bufio.NewReader(meteredReader{c.ctx, io.NewSectionReader(file, 0, info.Size()), &read}))
			return err
		},
		measure: func(*call) (display.Step, error) { return transferred(read.Load(), bytes), nil },
	})
	return listing, bytes, err
}

func renderArchive(summary string) func(*display.Page, proto.Restored) {
	return func(page *display.Page, r proto.Restored) {
		if len(r.Streams) > 0 {
			page.Row("TENANT", "STREAM", "REPLICAS", "MESSAGES", "CONSUMERS")
			for _, s := range r.Streams {
				page.Row(s.Tenant, s.Name, display.Count(s.Replicas), display.Count(s.Messages), display.Count(s.Consumers))
			}
			page.Gap()
		}
		page.Line("%s: %s, %s.", summary, display.Plural(len(r.Streams), "stream"), display.Plural(messagesIn(r), "message"))
	}
}

func messagesIn(r proto.Restored) (total uint64) {
	for _, s := range r.Streams {
		total += s.Messages
	}
	return total
}

func (a *app) backupCheck() *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "check FILE",
		Short:   "Verify a backup and list what it holds, without a server",
		Example: "  flotilla backup check cluster.backup",
	}, func(c *call) error {
		file, err := os.Open(c.args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		listing, _, err := checkArchive(c, file)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		return showOwn(c, *listing, renderArchive(file.Name()+" is sound"))
	})
}

func (a *app) backupRestore() *cobra.Command {
	var replicas int
	cmd := a.command(&cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup's streams and consumers into the cluster",
		Long: `Verify a backup, and put its streams and consumers into the cluster, which may be
of another size. A restore never overwrites: if one of the streams exists, the
whole archive is refused before anything changes. Streams return to their own
tenants, unless --tenant names another.`,
		Example: `  flotilla backup restore cluster.backup
  flotilla backup restore cluster.backup --replicas 1`,
	}, func(c *call) error { return restore(c, c.args[0], replicas) })
	cmd.Flags().IntVar(&replicas, "replicas", 0, "give every stream `n` replicas (default: its own, or as many as fit)")
	return cmd
}

func checkReplicasFlag(c *call, replicas int) error {
	if c.cmd.Flags().Changed("replicas") && (replicas < 1 || replicas > proto.MaxReplicas) {
		return fmt.Errorf("--replicas must be from 1 to %d", proto.MaxReplicas)
	}
	return nil
}

func restore(c *call, path string, replicas int) error {
	request := client.Request{
		Method: http.MethodPost, Path: client.Path("restore"), Unbounded: true,
		Header: http.Header{"Content-Type": {"application/octet-stream"}},
	}
	if err := checkReplicasFlag(c, replicas); err != nil {
		return err
	}
	if replicas > 0 {
		request.Query = url.Values{"replicas": {strconv.Itoa(replicas)}}
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	listing, bytes, err := checkArchive(c, file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	before, err := fetch[proto.ClusterStats](c, client.Get("cluster", "stats"))
	if err != nil {
		return err
	}

	var sent atomic.Uint64
	request.Body = func() io.Reader {
		sent.Store(0)
		return meteredReader{c.ctx, io.NewSectionReader(file, 0, int64(bytes)), &sent}
	}
	const unsure = `"flotilla stream ls" shows what was restored`
	var result reply[proto.Restored]
	err = c.perform(job{
		title: "Restoring", interrupted: unsure,
		run: func(c *call) (err error) {
			result, err = fetch[proto.Restored](c, request)
			return err
		},
		measure: func(c *call) (display.Step, error) {
			if done := sent.Load(); done < bytes {
				return transferred(done, bytes), nil
			}
			now, err := fetch[proto.ClusterStats](c, client.Get("cluster", "stats"))
			return loaded(before.value.Messages, now.value.Messages, messagesIn(*listing)), err
		},
	})
	if client.MayHaveActed(err) {
		return fmt.Errorf("%w; %s", err, unsure)
	} else if err != nil {
		return err
	}
	return result.show(c, renderArchive("Restored "+path))
}

// loaded is an estimate, since other streams grow and shrink meanwhile.
func loaded(before, now, total uint64) display.Step {
	done := min(now-min(now, before), total)
	return display.Step{Done: done, Total: total, Text: fmt.Sprintf("about %s of %s", display.Count(done), display.Plural(total, "message"))}
}
