//go:build !linux

package goruntime

import "errors"

// CanPatchItabs reports whether UnifyItabs and WriteReadOnly are in effect.
const CanPatchItabs = false

// UnifyItabs does nothing on this platform.
func UnifyItabs(string, func()) ([]*Itab, error) { return nil, nil }

// WriteReadOnly is not supported on this platform.
func WriteReadOnly[T any](*T, T) error { return errors.ErrUnsupported }
