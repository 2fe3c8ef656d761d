// Package hazards replays, on real processes, faults that have been reported in
// other brokers. Each test links to its report; many are long since fixed there.
//
// The sizes suit CI. With -full they are those at which the faults were met:
//
//	go test ./tests/hazards -full -timeout 2h
//
// It is not for import outside Flotilla, and may change in any release.
package hazards
