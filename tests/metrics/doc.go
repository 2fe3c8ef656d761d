// Package metrics has a real Prometheus scrape a cluster, and checks what it learns.
//
// It is not for import outside Flotilla, and may change in any release.
package metrics
