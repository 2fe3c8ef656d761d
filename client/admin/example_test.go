package admin_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/flotillamq/flotilla/client/admin"
)

func Example() {
	api, err := admin.New(admin.Config{
		Servers: []string{"127.0.0.1:9090", "127.0.0.1:9091", "127.0.0.1:9092"},
		Token:   os.Getenv("FLOTILLA_TOKEN"),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer api.Close()

	ctx := context.Background()
	if _, err := api.CreateStream(ctx, admin.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}}); err != nil {
		log.Fatal(err)
	}
	for message, err := range api.Messages(ctx, "ORDERS", admin.PeekOptions{Subject: "orders.eu.>"}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("#%d %s\n", message.Seq, message.Body)
	}
}
