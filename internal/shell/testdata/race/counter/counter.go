// Package counter has package-level state, which lies in a plugin's data segment.
package counter

import (
	"sync"
	"sync/atomic"
)

var (
	unguarded int
	mu        sync.Mutex
	guarded   = map[string]int{}
	published atomic.Pointer[[]int]
)

func AddUnguarded() { unguarded++ }

func AddTo(count *int) { *count++ }

func AddGuarded(key string) {
	mu.Lock()
	defer mu.Unlock()
	guarded[key]++
}

func Publish(values []int) { published.Store(&values) }

func LoadPublished() *[]int { return published.Load() }
