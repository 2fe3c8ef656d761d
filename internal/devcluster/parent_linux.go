package devcluster

import "syscall"

// dieWithParent asks for SIGKILL, because that ends a frozen child too.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
