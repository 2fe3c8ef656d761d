//go:build !linux

package vfs

import "errors"

func (diskFile) Allocate(int64) error { return errors.ErrUnsupported }

func (diskFile) Drain(_, _ int64) error { return nil }

func (diskFile) Evict(_, _ int64) {}
