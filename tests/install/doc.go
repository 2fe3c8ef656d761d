// Package install installs Flotilla outside the checkout, in each way that the manual
// gives, and runs a cluster with the result.
package install
