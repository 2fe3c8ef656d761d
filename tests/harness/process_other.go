//go:build !linux

package harness

import "syscall"

// Only Linux can promise this. Elsewhere children share our process group, so
// an interrupt from the terminal still reaches them.
func dieWithParent() *syscall.SysProcAttr { return nil }
