//go:build !linux

package devcluster

import "syscall"

// dieWithParent does nothing: not every kernel can tie a child to its parent.
func dieWithParent(*syscall.SysProcAttr) {}
