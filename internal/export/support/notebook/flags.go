package notebook

import "flag"

// runFlags are the names of the flags that the previous run defined.
var runFlags = map[string]bool{}

// BeginFlags removes the flags of the previous run from flag.CommandLine, which panics on a second
// definition. The caller defers endRun.
func BeginFlags() (endRun func()) {
	if len(runFlags) > 0 {
		previous := flag.CommandLine
		flag.CommandLine = flag.NewFlagSet(previous.Name(), previous.ErrorHandling())
		flag.CommandLine.Usage = previous.Usage
		previous.VisitAll(func(f *flag.Flag) {
			if !runFlags[f.Name] {
				flag.Var(f.Value, f.Name, f.Usage)
			}
		})
	}
	callerFlags := map[string]bool{}
	flag.VisitAll(func(f *flag.Flag) { callerFlags[f.Name] = true })
	return func() {
		clear(runFlags)
		flag.VisitAll(func(f *flag.Flag) {
			if !callerFlags[f.Name] {
				runFlags[f.Name] = true
			}
		})
	}
}
