// Command worker stands in for the real one: it opens the plugins that it is given, in order, and
// runs those that are units.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"plugin"
	"testing"

	"gotestcell/internal/rt"
)

var _ = []any{json.Marshal, fmt.Println, testing.Short, rt.Values}

func main() {
	for _, path := range os.Args[1:] {
		if path == "--self-check" {
			continue
		}
		loaded, err := plugin.Open(path)
		if err != nil {
			log.Fatal(err)
		}
		if run, err := loaded.Lookup("Run"); err == nil {
			run.(func())()
		}
	}
}
