// Outbox publishes each of a database's events once. The application inserts an event in
// the transaction that causes it, and a relay publishes the rows and then deletes them.
// A row's key gives its message ID, so the queue drops what a crashed relay sends again.
//
// It connects to $QUEUE_URL, or else to melon://127.0.0.1:5672.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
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
	c, err := client.Connect(ctx, cmp.Or(os.Getenv("QUEUE_URL"), "melon://127.0.0.1:5672"), client.Options{Name: "outbox"})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, c), c.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}

const queue = "order-events"

// row stands for one in the outbox table. Its key is never used again.
type row struct{ key, event string }

func run(ctx context.Context, c *client.Client) error {
	// The window must be longer than the relay can ever be down.
	config := client.QueueConfig{Name: queue, Durable: true, ExactlyOnce: true, DedupWindow: 72 * time.Hour}
	if err := c.DeclareQueue(ctx, config); err != nil {
		return err
	}
	var outbox []row
	for _, event := range []string{"placed", "paid", "shipped"} {
		outbox = append(outbox, row{key: rand.Text(), event: event})
	}

	// The first relay dies before it can delete the two rows that it has published.
	if _, err := relay(ctx, c, outbox[:2]); err != nil {
		return err
	}
	sent, err := relay(ctx, c, outbox)
	outbox = outbox[sent:]
	fmt.Println("rows left:", len(outbox))
	return err
}

// relay publishes rows in order, and returns how many of the first ones may be deleted.
// After any error it is safe to call again with the rest.
func relay(ctx context.Context, c *client.Client, rows []row) (sent int, err error) {
	var pending []*client.Pending
	for _, r := range rows {
		p, err := c.PublishAsync(ctx, client.Message{Queue: queue, ID: client.DeriveID(r.key), Body: []byte(r.event)})
		if err != nil {
			return 0, err
		}
		pending = append(pending, p)
	}
	for i, p := range pending {
		confirmation, err := p.Wait(ctx)
		if err != nil {
			return i, err
		}
		fmt.Printf("%s: duplicate=%t\n", rows[i].event, confirmation.Duplicate)
	}
	return len(rows), nil
}
