// Package release names the release of Flotilla that this source is.
//
// It is not for import outside Flotilla, and may change in any release.
package release

// Version is the release's semantic version. It is written here, and not stamped in by
// the build, so that every way of building agrees: with or without git, tags or make.
//
// It is not proto.SemanticsVersion, which rises only when replicas must act differently.
const Version = "0.1.0"
