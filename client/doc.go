// Package client is Flotilla's Go SDK for queues, exchanges and stream queues.
// Package [github.com/flotillamq/flotilla/client/admin] has the operations API.
//
// A [Client] learns the cluster from any one node, talks to each queue's leader, and
// rides out elections, restarts and lost nodes by itself:
//
//   - A publish is retried with the same message ID, so an exactly-once queue stores it once.
//   - A [Consumer] subscribes again, and a stream queue's goes on where it was.
//   - An acknowledgement outlives the connection that brought its delivery.
//
// Every failure matches exactly one of [ErrRefused], [ErrUnavailable] and [ErrOutcomeUnknown].
// All methods are safe for concurrent use.
package client
