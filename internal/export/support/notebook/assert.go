package notebook

import (
	"fmt"
	"strings"
)

// Assert panics unless ok.
func Assert(ok bool, message ...any) {
	if !ok {
		panic(strings.TrimSpace("assertion failed " + fmt.Sprintln(message...)))
	}
}
