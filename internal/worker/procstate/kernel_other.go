//go:build !unix

package procstate

func listKernelTables() []*Table { return nil }
