// Command gotestcell-worker holds a notebook's values and runs its code. The kernel starts it.
package main

import "gotestcell/internal/worker"

// This package shares its symbols with every unit, so it declares nothing else.
func main() { worker.Main() }
