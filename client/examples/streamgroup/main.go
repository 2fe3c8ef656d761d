// Streamgroup has two members of a group share the partitions of a stream queue. Entries
// with one key stay in order, and a second run goes on from where the group has got to.
//
// It connects to $QUEUE_URL, or else to melon://127.0.0.1:5672.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/flotillamq/flotilla/client"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.Connect(ctx, cmp.Or(os.Getenv("QUEUE_URL"), "melon://127.0.0.1:5672"), client.Options{Name: "streamgroup"})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, c), c.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}

const (
	stream = "clicks"
	clicks = 12
)

func run(ctx context.Context, c *client.Client) error {
	if err := c.DeclareStream(ctx, client.StreamConfig{Name: stream, Partitions: 4}); err != nil {
		return err
	}
	// The members are closed with the client, which waits for their commits.
	results := make(chan error, clicks)
	for _, name := range []string{"first", "second"} {
		member, err := c.Consume(ctx, stream, client.ConsumeOptions{Group: "analytics", From: client.FromOffset(0)})
		if err != nil {
			return err
		}
		go func() {
			for entry, err := range member.All(ctx) {
				if err == nil {
					fmt.Printf("%s member, partition %d, offset %d: %s\n", name, entry.Partition, entry.Offset, entry.Body)
					err = entry.AckAsync(ctx)
				}
				results <- err
			}
		}()
	}

	if err := publish(ctx, c); err != nil {
		return err
	}
	for range clicks {
		if err := <-results; err != nil {
			return err
		}
	}
	fmt.Printf("read %d clicks\n", clicks)
	return nil
}

// publish sends all the clicks before it waits for any.
func publish(ctx context.Context, c *client.Client) error {
	for i := range clicks {
		user := fmt.Sprint("user-", i%4)
		m := client.Message{Queue: stream, PartitionKey: user, Body: fmt.Appendf(nil, "click %d of %s", i/4, user)}
		if _, err := c.PublishAsync(ctx, m); err != nil {
			return err
		}
	}
	return c.Flush(ctx)
}
