// Idempotent is a consumer whose work takes effect once, though a message may come twice.
// It records each message's ID in the transaction that does the work, and acknowledges after.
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
	"strconv"
	"time"

	"github.com/flotillamq/flotilla/client"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.Connect(ctx, cmp.Or(os.Getenv("QUEUE_URL"), "melon://127.0.0.1:5672"), client.Options{Name: "idempotent"})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, c), c.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}

const queue = "deposits"

// account stands for a database.
type account struct {
	balance   int
	processed map[string]bool
}

// deposit stands for one transaction, in which a unique index refuses an ID that is there already.
func (a *account) deposit(id string, amount int) (fresh bool) {
	if a.processed[id] {
		return false
	}
	a.processed[id] = true
	a.balance += amount
	return true
}

func run(ctx context.Context, c *client.Client) error {
	if err := c.DeclareQueue(ctx, client.QueueConfig{Name: queue, Durable: true, DeadLetterQueue: queue + ".failed"}); err != nil {
		return err
	}
	amounts := []string{"100", "20", "3"}
	for _, amount := range amounts {
		if _, err := c.Publish(ctx, client.Message{Queue: queue, Body: []byte(amount)}); err != nil {
			return err
		}
	}

	a := &account{processed: map[string]bool{}}
	if err := crash(ctx, c, a); err != nil {
		return err
	}
	consumer, err := c.Consume(ctx, queue, client.ConsumeOptions{})
	if err != nil {
		return err
	}
	for range amounts {
		d, err := consumer.Next(ctx)
		if err != nil {
			return err
		}
		if err := handle(ctx, a, d); err != nil {
			return err
		}
	}
	fmt.Println("balance:", a.balance)
	return consumer.Close(ctx)
}

func handle(ctx context.Context, a *account, d *client.Delivery) error {
	amount, err := strconv.Atoi(string(d.Body))
	if err != nil {
		return d.Reject(ctx) // it would fail again, so it goes to the dead-letter queue
	}
	if !a.deposit(d.ID, amount) {
		fmt.Println("skipped a repeat of", amount)
	}
	return d.Ack(ctx)
}

// crash plays a worker that dies between its transaction and its acknowledgement.
func crash(ctx context.Context, c *client.Client, a *account) error {
	consumer, err := c.Consume(ctx, queue, client.ConsumeOptions{})
	if err != nil {
		return err
	}
	d, err := consumer.Next(ctx)
	if err != nil {
		return err
	}
	if amount, err := strconv.Atoi(string(d.Body)); err == nil {
		a.deposit(d.ID, amount)
	}
	return consumer.Close(ctx)
}
