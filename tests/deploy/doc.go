// Package deploy tests the files in deploy/, with no container engine, Kubernetes or systemd.
//
// The tests stand in for those supervisors. They start real nodes with the command lines,
// variables and files that a deployment gives, and change only its hosts, ports and paths.
// A host that the deployment does not define fails the test, so nothing leaves loopback.
//
// It is not for import outside Flotilla, and may change in any release.
package deploy
