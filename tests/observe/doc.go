// Package observe tests what real nodes export over OTLP, to a receiver on loopback, and
// that a trace context passes through every door.
//
// It is not for import outside Flotilla, and may change in any release.
package observe
