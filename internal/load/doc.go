// Package load generates load, for "flotilla bench" and for the project's own benchmarks.
//
// [Pipeline], [Wait] and [Consume] time clients that the caller has connected. [Benchmark]
// is a whole measurement, from making streams to removing them.
//
// Invariants:
//   - Nothing here knows which server it drives.
//   - A message counts once the server has confirmed it. The first failure ends a run, which
//     then has no result.
//   - At a fixed rate, latency runs from when a message was due, however late it was sent.
//   - A run that is stopped waits for what is in flight, so that no publish outlives it.
//     Only a server that stays silent for the plan's Patience is given up on.
//   - The generator may share its cores with the servers, so no message has a timer of its
//     own unless a fixed rate needs one, and memory does not grow with a run's length.
//
// It is not for import outside Flotilla, and may change in any release.
package load
