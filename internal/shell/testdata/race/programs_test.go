// This file is both a test file for go test -race and a cell. Exactly the tests named TestRacy have a race.
package race

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/race/counter"
)

type Account struct {
	mu      sync.Mutex
	balance int
	history map[int]bool
}

func (a *Account) Deposit(amount int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.balance += amount
	a.history[amount] = true
}

var (
	total   int
	account = &Account{history: map[int]bool{}}
	samples = make([]int, 4)
	// ticked is written by a goroutine that runs during every test and every snapshot.
	ticked = startTicker()
)

func startTicker() *Account {
	a := &Account{history: map[int]bool{}}
	go func() {
		for range time.Tick(time.Millisecond) {
			a.Deposit(1)
		}
	}()
	return a
}

// runApart runs first and then second, each on its own goroutine, with no synchronization between them.
// The detector can miss two accesses that are simultaneous.
func runApart(first, second func()) {
	var group sync.WaitGroup
	group.Go(first)
	time.Sleep(10 * time.Millisecond)
	group.Go(second)
	group.Wait()
}

func sumRecursively(n int) int {
	if n == 0 {
		return 0
	}
	return n + sumRecursively(n-1)
}

func TestRacyLocal(t *testing.T) {
	count := 0
	runApart(func() { count++ }, func() { count++ })
}

func TestRacyNotebookVariable(t *testing.T) { runApart(func() { total++ }, func() { total++ }) }

func TestRacyGoStatements(t *testing.T) {
	count := 0
	done := make(chan bool, 2)
	for range 2 {
		go func() {
			count++
			done <- true
		}()
		time.Sleep(10 * time.Millisecond)
	}
	<-done
	<-done
}

func TestRacySleepIsNoSynchronization(t *testing.T) {
	result := 0
	go func() {
		result = 1
		time.Sleep(2 * time.Millisecond)
	}()
	time.Sleep(30 * time.Millisecond)
	t.Log(result)
}

func TestRacyLoopsAndRecursion(t *testing.T) {
	count := 0
	spin := func() {
		for range 4 {
			sumRecursively(10)
			time.Sleep(4 * time.Millisecond)
		}
	}
	runApart(func() { count++; spin() }, func() { spin(); spin(); count++ })
}

func TestRacyBlockedReceives(t *testing.T) {
	count := 0
	wait := func() {
		ready := make(chan bool)
		go func() { runtime.Gosched(); ready <- true }()
		<-ready
	}
	runApart(func() { count++; wait() }, func() { wait(); count++ })
}

func TestRacyEnvironmentAndFiles(t *testing.T) {
	count := 0
	access := func() {
		os.Getenv("HOME")
		os.Stat("go.mod")
	}
	runApart(func() { count++; access() }, func() { access(); count++ })
}

func TestRacyMap(t *testing.T) {
	runApart(func() { account.history[1] = true }, func() { _ = account.history[2] })
}

func TestRacyUnlockedRead(t *testing.T) {
	runApart(func() { account.Deposit(1) }, func() { t.Log(account.balance) })
}

func TestRacyAppend(t *testing.T) {
	var values []int
	runApart(func() { values = append(values, 1) }, func() { values = append(values, 2) })
}

func TestRacyInsideLibrary(t *testing.T) {
	buffer := bytes.NewBufferString("text")
	runApart(buffer.Reset, buffer.Reset)
}

func TestRacyGenericLibraryFunction(t *testing.T) {
	values := []int{3, 1, 2}
	runApart(func() { slices.Sort(values) }, func() { slices.Reverse(values) })
}

func TestRacySendAndClose(t *testing.T) {
	c := make(chan int, 1)
	runApart(func() { c <- 1 }, func() { close(c) })
}

func TestRacyWriteUnderReadLock(t *testing.T) {
	var mu sync.RWMutex
	count := 0
	add := func() {
		mu.RLock()
		defer mu.RUnlock()
		count++
	}
	runApart(add, add)
}

func TestRacyTimerCallback(t *testing.T) {
	count := 0
	done := make(chan bool)
	time.AfterFunc(10*time.Millisecond, func() { count++; close(done) })
	count++
	<-done
}

func TestRacyParallelSubtests(t *testing.T) {
	count := 0
	var started sync.WaitGroup
	started.Add(1)
	t.Run("subtest", func(t *testing.T) {
		t.Parallel()
		started.Done()
		time.Sleep(10 * time.Millisecond)
		count++
	})
	go func() {
		started.Wait()
		count++
	}()
}

func TestRacyGoroutineOutlivesTest(t *testing.T) {
	count := 0
	go func() {
		time.Sleep(10 * time.Millisecond)
		count++
	}()
	count++
}

func TestRacyBackgroundGoroutine(t *testing.T) {
	for range 5 {
		total += ticked.balance
		time.Sleep(3 * time.Millisecond)
	}
}

func TestRacyPackageVariable(t *testing.T) { runApart(counter.AddUnguarded, counter.AddUnguarded) }

func TestRacyPackageFunction(t *testing.T) {
	count := 0
	runApart(func() { counter.AddTo(&count) }, func() { counter.AddTo(&count) })
}

func TestCleanMutex(t *testing.T) {
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() { account.Deposit(i) })
	}
	group.Wait()
	t.Log(account.balance)
}

func TestCleanDistinctElements(t *testing.T) {
	var group sync.WaitGroup
	for i := range samples {
		group.Add(1)
		go func() {
			defer group.Done()
			samples[i] = sumRecursively(i)
		}()
	}
	group.Wait()
	total = samples[3]
}

func TestCleanPipeline(t *testing.T) {
	jobs := make(chan *[]int)
	results := make(chan *[]int, 1)
	for range 4 {
		go func() {
			for job := range jobs {
				*job = append(*job, 1)
				results <- job
			}
		}()
	}
	defer close(jobs)
	job := new([]int)
	for range 100 {
		jobs <- job
		select {
		case job = <-results:
			*job = append(*job, 2)
		case <-t.Context().Done():
		}
	}
}

func TestCleanOnceAndAtomics(t *testing.T) {
	var count atomic.Int64
	getTable := sync.OnceValue(func() map[int]int { return map[int]int{1: 1} })
	add := func() { count.Add(int64(getTable()[1])) }
	runApart(add, add)
}

func TestCleanContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan bool)
	context.AfterFunc(ctx, func() { total++; close(done) })
	total++
	cancel()
	<-done
	total++
}

func TestCleanTimerCallback(t *testing.T) {
	done := make(chan bool)
	total++
	time.AfterFunc(time.Millisecond, func() { total++; close(done) })
	<-done
}

func TestCleanParallelSubtests(t *testing.T) {
	for i := range samples {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			t.Cleanup(func() { samples[i]++ })
			samples[i]++
			fmt.Println(i)
		})
	}
}

func TestCleanManyGoroutines(t *testing.T) {
	var group sync.WaitGroup
	for range 1000 {
		group.Go(func() {
			time.Sleep(2 * time.Millisecond)
			_ = fmt.Sprint(os.Getenv("HOME"))
		})
	}
	group.Wait()
}

func TestCleanServerAndFiles(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { account.Deposit(1) }))
	defer server.Close()
	dir := t.TempDir()
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			file, err := os.Create(filepath.Join(dir, fmt.Sprint(i)))
			if err != nil {
				t.Error(err)
				return
			}
			defer file.Close()
			response, err := http.Get(server.URL)
			if err != nil {
				t.Error(err)
				return
			}
			defer response.Body.Close()
			io.Copy(file, response.Body)
		})
	}
	group.Wait()
}

func TestCleanBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		count := 0
		go func() {
			time.Sleep(time.Second)
			count++
		}()
		time.Sleep(time.Minute)
		synctest.Wait()
		count++
	})
}

func TestCleanBackgroundGoroutine(t *testing.T) { ticked.Deposit(2) }

func TestCleanPackageMutex(t *testing.T) {
	add := func() { counter.AddGuarded("key") }
	runApart(add, add)
}

func TestCleanPackageAtomic(t *testing.T) {
	runApart(func() { counter.Publish([]int{1}) }, func() {
		if values := counter.LoadPublished(); values != nil {
			(*values)[0]++
		}
	})
}
