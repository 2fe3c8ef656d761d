// Quickstart publishes three messages to a queue, and consumes them.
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
	c, err := client.Connect(ctx, cmp.Or(os.Getenv("QUEUE_URL"), "melon://127.0.0.1:5672"), client.Options{Name: "quickstart"})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, c), c.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, c *client.Client) error {
	if err := c.DeclareQueue(ctx, client.QueueConfig{Name: "greetings", Durable: true}); err != nil {
		return err
	}
	for _, word := range []string{"hello", "hola", "goodbye"} {
		if _, err := c.Publish(ctx, client.Message{Queue: "greetings", Body: []byte(word)}); err != nil {
			return err
		}
	}

	consumer, err := c.Consume(ctx, "greetings", client.ConsumeOptions{})
	if err != nil {
		return err
	}
	for d, err := range consumer.All(ctx) {
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", d.Body)
		if err := d.Ack(ctx); err != nil {
			return err
		}
		if string(d.Body) == "goodbye" {
			break
		}
	}
	return consumer.Close(ctx)
}
