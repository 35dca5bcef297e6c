//go:build !unix

package linker

import "os"

func mapFile(path string) ([]byte, error) { return os.ReadFile(path) }

func evict([]byte) {}

func unmap([]byte) {}
