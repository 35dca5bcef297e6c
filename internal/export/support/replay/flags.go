package replay

import (
	"flag"
	"os"

	"gotestcell/internal/export/support/notebook"
)

// ResetFlags gives the cells a command line without go test's flags, or those of an earlier run.
func ResetFlags() {
	os.Args = os.Args[:1]
	flag.CommandLine = flag.NewFlagSet(os.Args[0], flag.PanicOnError)
	notebook.Must(flag.CommandLine.Parse(nil))
}
