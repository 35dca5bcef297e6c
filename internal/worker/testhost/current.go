package testhost

import "testing"

// GetCurrentTest returns the test or subtest that the calling goroutine runs, or nil.
func GetCurrentTest() testing.TB {
	if r := runningTest.Load(); r != nil {
		return r.getCurrentTest()
	}
	return nil
}
