// Package upgrade tests that a build opens what earlier ones have stored, and
// that two builds can share a cluster while one replaces the other.
//
// Each file in testdata holds the data directories of a cluster or of a single
// node, and a list of what they contain. Nothing in one ever expires. Add a pair
// for each release that changes a stored format, and never replace a released one:
//
//	go test ./tests/upgrade -run Fixture -write version2
//
// The rolling upgrade is from this source to the same with a higher semantics
// version. TEST_FLOTILLA_PREVIOUS names a released binary to start from instead.
//
// It is not for import outside Flotilla, and may change in any release.
package upgrade
