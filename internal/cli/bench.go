package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotillamq/flotilla/internal/cli/display"
	"github.com/flotillamq/flotilla/internal/load"
)

// mostBenchClients keeps a slip of the finger from using up a server's connections.
const mostBenchClients = 10_000

const benchHelp = `

The URL's scheme chooses the protocol. Give several URLs with commas between.

  nats://, tls://       JetStream, on Flotilla or nats-server
  melon://, melons://   The queue protocol; --server must name the same cluster
  http://, https://     SQS, signed with $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY

It makes streams or queues named bench-<random>-<n>, checks that they hold what was
confirmed, and removes them, also after Ctrl-C. Bodies are random, and do not
compress. The load is real: it takes disk space, and slows the cluster's other work.`

func (a *app) bench() *cobra.Command {
	return Group("bench", "Measure a cluster's throughput and latency", "  flotilla bench publish nats://127.0.0.1:4222",
		a.benchPublish(), a.benchConsume())
}

type benchFlags struct {
	load.Benchmark
	size size
}

func (a *app) benchPublish() *cobra.Command {
	var f benchFlags
	var wait bool
	cmd := a.command(&cobra.Command{
		Use:   "publish URL",
		Short: "Measure how fast publishes are confirmed",
		Long: `Publish for --duration, and report the rate and the latency of the confirmations.
The clients pipeline: together they keep up to 4,000 messages or 16 MiB in flight,
or 64 requests over SQS. With --wait, each has one. With --rate, messages fall due
at even intervals, and latency runs from then, even if they are sent late.` + benchHelp,
		Example: `  flotilla bench publish nats://127.0.0.1:4222 --size 128
  flotilla bench publish nats://127.0.0.1:4222 --wait --clients 64 --streams 8
  flotilla bench publish melon://127.0.0.1:5672 --rate 1000 --duration 1m --json
  flotilla bench publish http://127.0.0.1:9324 --batch 10`,
	}, func(c *call) error {
		switch {
		case f.Duration <= 0:
			return errors.New("--duration must be more than zero")
		case c.cmd.Flags().Changed("rate") && f.Rate < 1:
			return errors.New("--rate must be at least 1")
		case wait:
			return f.run(c, load.Waiting)
		default:
			return f.run(c, load.Pipelined)
		}
	})
	flags := cmd.Flags()
	flags.DurationVar(&f.Duration, "duration", 10*time.Second, "how long to publish")
	flags.BoolVar(&wait, "wait", false, "have each client await a confirmation before it publishes again")
	flags.IntVar(&f.Rate, "rate", 0, "offer `n` messages a second in all (default: as many as are taken)")
	f.define(cmd)
	return cmd
}

func (a *app) benchConsume() *cobra.Command {
	var f benchFlags
	cmd := a.command(&cobra.Command{
		Use:   "consume URL",
		Short: "Measure how fast a backlog is consumed and acknowledged",
		Long: `Store --messages, and then time the clients as they receive and acknowledge them
all, until the last acknowledgement is confirmed. Each one removes its message.` + benchHelp,
		Example: `  flotilla bench consume nats://127.0.0.1:4222 --messages 500000
  flotilla bench consume melon://127.0.0.1:5672 --clients 4
  flotilla bench consume http://127.0.0.1:9324 --clients 64 --batch 10`,
	}, func(c *call) error {
		if f.Messages < 1 {
			return errors.New("--messages must be at least 1")
		}
		return f.run(c, load.Consuming)
	})
	cmd.Flags().IntVar(&f.Messages, "messages", 100_000, "store a backlog of `n` messages in all")
	f.define(cmd)
	return cmd
}

// define adds the flags that both commands have.
func (f *benchFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.size = 1 << 10
	flags.Var(&f.size, "size", "the bytes in a message's body, such as 128 or 16KB")
	flags.IntVar(&f.Clients, "clients", 0, "use `n` clients, dealt out to the streams (default: one for each)")
	flags.IntVar(&f.Streams, "streams", 1, "spread the load over `n` streams or queues")
	flags.IntVar(&f.Replicas, "replicas", 3, "give each `n` replicas; not for SQS, where the cluster chooses")
	flags.IntVar(&f.Batch, "batch", 1, "put `n` messages in each request, up to 10; only for SQS")
}

// complete checks the flags that both commands have.
func (f *benchFlags) complete(c *call, protocol benchProtocol) error {
	changed := c.cmd.Flags().Changed
	if !changed("clients") {
		f.Clients = f.Streams
	}
	switch {
	case f.size < 1 || f.size > load.MaxSize:
		return fmt.Errorf("--size must be from 1 B to %s", display.Bytes(load.MaxSize))
	case f.Streams < 1 || f.Streams > mostBenchClients:
		return fmt.Errorf("--streams must be from 1 to %s", display.Count(mostBenchClients))
	case f.Clients < f.Streams || f.Clients > mostBenchClients:
		return fmt.Errorf("--clients must be from %s, one for each stream, to %s", display.Count(f.Streams), display.Count(mostBenchClients))
	case changed("batch") && protocol != overSQS:
		return errors.New("--batch is only for SQS; the other protocols batch by pipelining")
	case f.Batch < 1 || f.Batch > load.MaxBatch:
		return fmt.Errorf("--batch must be from 1 to %d", load.MaxBatch)
	case changed("replicas") && protocol == overSQS:
		return errors.New("--replicas is not for SQS, which has no such setting")
	case changed("tenant"):
		return errors.New("--tenant is not for bench, whose clients act as the tenant of their credentials")
	}
	f.Size, f.Patience, f.Note = int(f.size), c.timeout, c.note
	return checkReplicasFlag(c, f.Replicas)
}

func (f *benchFlags) run(c *call, workload load.Workload) error {
	target, err := parseBenchTarget(c.args[0])
	if err != nil {
		return err
	}
	f.Workload = workload
	if err := f.complete(c, target.protocol); err != nil {
		return err
	}
	service, err := target.dial(c)
	if err != nil {
		return err
	}
	defer service.Close()
	// The queue protocol's chores go through the API, and their replies are no part of the result.
	running, stop := c.aside(c.cmd.Context()).interruptible()
	defer stop()
	result, err := f.Run(running.ctx, service)
	if err != nil {
		return err
	}
	return showOwn(c, f.report(target.protocol, result), renderBench)
}

// benchReport is the output of --json, which scripts rely on.
type benchReport struct {
	Protocol          benchProtocol `json:"protocol"`
	Workload          load.Workload `json:"workload"`
	Clients           int           `json:"clients"`
	Streams           int           `json:"streams"`
	Size              int           `json:"size"`
	Rate              int           `json:"rate,omitempty"`
	Messages          int           `json:"messages"`
	Seconds           float64       `json:"seconds"`
	MessagesPerSecond float64       `json:"messages_per_second"`
	BytesPerSecond    float64       `json:"bytes_per_second"`
	Latency           *benchLatency `json:"latency_ms,omitempty"`
}

type benchLatency struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

func (f *benchFlags) report(protocol benchProtocol, result load.Result) benchReport {
	r := benchReport{
		Protocol: protocol, Workload: f.Workload, Clients: f.Clients, Streams: f.Streams, Size: f.Size, Rate: f.Rate,
		Messages: result.Messages, Seconds: result.Elapsed.Seconds(),
		MessagesPerSecond: result.Rate(), BytesPerSecond: result.Rate() * float64(f.Size),
	}
	if f.Workload != load.Consuming {
		at := func(percent float64) float64 { return float64(result.Latency(percent).Microseconds()) / 1000 }
		r.Latency = &benchLatency{P50: at(50), P99: at(99), P999: at(99.9), Max: at(100)}
	}
	return r
}

func renderBench(page *display.Page, r benchReport) {
	// A run ends with its last confirmation, so even one that keeps up falls a little short.
	const keptUp = 0.95
	page.Field("Workload", fmt.Sprintf("%s over %s, %s, %s, messages of %s",
		r.Workload, r.Protocol, display.Plural(r.Clients, "client"), display.Plural(r.Streams, "stream"), display.Bytes(uint64(r.Size))))
	page.Field("Confirmed", fmt.Sprintf("%s in %.2f s", display.Plural(r.Messages, "message"), r.Seconds))
	if r.Rate > 0 {
		offered := display.Plural(r.Rate, "message") + " a second"
		if r.MessagesPerSecond < keptUp*float64(r.Rate) {
			offered += ", which was not sustained"
		}
		page.Field("Offered", offered)
	}
	page.Field("Throughput", fmt.Sprintf("%s and %s a second",
		display.Plural(int(r.MessagesPerSecond+0.5), "message"), display.Bytes(uint64(r.BytesPerSecond))))
	if l := r.Latency; l != nil {
		page.Field("Latency", fmt.Sprintf("p50 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms", l.P50, l.P99, l.P999, l.Max))
	}
}
