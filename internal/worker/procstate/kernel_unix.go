//go:build unix

package procstate

import (
	"fmt"
	"os"
	"syscall"

	"gotestcell/internal/worker/procstate/settings"
)

// resourceCount exceeds the number of resource limits of every system.
const resourceCount = 16

// listKernelTables returns the tables of the attributes that the operating system keeps for the process.
func listKernelTables() []*Table {
	// Only its setter returns the umask. Setting the last known value rarely changes it for other goroutines.
	lastUmask := 0o022
	getUmask := func() int {
		lastUmask = syscall.Umask(lastUmask)
		syscall.Umask(lastUmask)
		return lastUmask
	}
	tables := []*Table{
		settings.NewTable("the umask", getUmask, func(mask int) { syscall.Umask(mask) }),
		// The user comes first, because the others may need its privileges.
		newKernelTable("the effective user", syscall.Geteuid, syscall.Seteuid),
		newKernelTable("the effective group", syscall.Getegid, syscall.Setegid),
	}
	for resource := range resourceCount {
		getLimit := func() (limit syscall.Rlimit) {
			_ = syscall.Getrlimit(resource, &limit) // the limit of an unknown resource stays zero
			return limit
		}
		tables = append(tables, newKernelTable("the resource limits", getLimit, func(limit syscall.Rlimit) error { return syscall.Setrlimit(resource, &limit) }))
	}
	return tables
}

// newKernelTable reports an error of set, since the system may forbid regaining a privilege.
func newKernelTable[T any](name string, get func() T, set func(T) error) *Table {
	return settings.NewTable(name, get, func(value T) {
		if err := set(value); err != nil {
			fmt.Fprintf(os.Stderr, "Not rolled back: %s: %v.\n", name, err)
		}
	})
}
