// Package console tests the web console as an operator uses it: in headless Chromium, against
// a real cluster that requires credentials.
//
// Invariants:
//   - A test acts through the page, and checks the effect in the cluster as well.
//   - Whatever else a test checks, it fails if the page breaks the content security policy,
//     throws, asks another origin for anything, or sends a request that the API finds wrong.
//
// TEST_CHROMIUM names the browser, if it is not chromium on PATH.
//
// It is not for import outside Flotilla, and may change in any release.
package console
