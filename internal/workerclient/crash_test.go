package workerclient

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyRuntimeReportIsBufferedPastTimeout(t *testing.T) {
	for start, expectedCause := range map[string]string{
		"fatal error: runtime: out of memory\n":                             "fatal error: runtime: out of memory",
		"fatal error: concurrent map writes\n\ngoroutine 7 gp=0x1 [runn":    "fatal error: concurrent map writes",
		"runtime: goroutine stack exceeds 1\nfatal error: stack overflow\n": "fatal error: stack overflow",
		"panic: printed by the user\n":                                      "",
	} {
		synctest.Test(t, func(t *testing.T) {
			forwarded := ""
			c := &crashFilter{emit: func(text string) { forwarded += text }}
			c.write(start)
			time.Sleep(time.Minute)
			c.write("\ngoroutine 1 [running]:\n")
			cause, _ := c.parseReport()
			assert.Equal(t, expectedCause, cause)
			assert.Equal(t, expectedCause == "", forwarded != "", forwarded)
		})
	}
}
