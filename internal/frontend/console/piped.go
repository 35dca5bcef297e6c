package console

import (
	"cmp"
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/shell"
	"gotestcell/testrunner"
)

const (
	// maxBacklog is the number of cells that are read ahead of the one that runs.
	maxBacklog = 4096
	// minMergedTests is the shortest sequence of test functions that runs as one cell. Each cell needs a plugin,
	// which takes much longer than a small test.
	minMergedTests = 16
	// A sequence of n test functions waits n times readAheadTimeout for the next cell, up to maxReadAheadTimeout.
	// A writer that awaits each result is then hardly delayed.
	readAheadTimeout    = 10 * time.Millisecond
	maxReadAheadTimeout = 500 * time.Millisecond
)

// A cellQueue holds the cells of piped input that have not run.
type cellQueue struct {
	// incoming is closed at the end of the input.
	incoming chan string
	backlog  []string
	// unmergedCount is the number of cells at the head of backlog that must run one at a time.
	unmergedCount int
}

// runPiped executes the cells in input. It continues after a failed cell, and then returns ErrFailed.
func (c *console) runPiped(ctx context.Context, input io.Reader) (result error) {
	queue := &cellQueue{incoming: make(chan string, maxBacklog)}
	readErr := make(chan error, 1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer close(queue.incoming)
		readErr <- shell.ScanCells(input, func(code string) bool {
			select {
			case queue.incoming <- code:
			case <-ctx.Done():
			}
			return ctx.Err() == nil
		})
	}()
	for {
		if len(queue.backlog) == 0 {
			select {
			case <-c.interrupts:
				return ErrFailed
			case code, isOpen := <-queue.incoming:
				if !isOpen {
					return cmp.Or(<-readErr, result)
				}
				queue.backlog = append(queue.backlog, code)
			}
		}
		if len(c.interrupts) > 0 {
			return ErrFailed
		}
		cells := queue.takeNext(c.shell)
		if c.shell.IsExitCommand(cells[0]) {
			return result
		}
		ok, interrupted := c.executeCell(ctx, shell.Request{Code: strings.Join(cells, "\n"), Queue: slices.Values(queue.backlog)})
		if interrupted {
			return ErrFailed
		}
		if !ok {
			result = ErrFailed
		}
		c.executionCount += len(cells) - 1 // merging does not renumber the later cells
	}
}

// takeNext removes the cells that run next as one: the first, or a long sequence of valid test functions.
func (q *cellQueue) takeNext(sh *shell.Shell) []string {
	for len(q.incoming) > 0 && len(q.backlog) < maxBacklog {
		q.backlog = append(q.backlog, <-q.incoming)
	}
	count := 1
	if q.unmergedCount == 0 {
		q.unmergedCount = q.countLeadingTests()
		if q.unmergedCount >= minMergedTests {
			q.unmergedCount = countValidCells(sh, q.backlog[:q.unmergedCount])
		}
		if q.unmergedCount >= minMergedTests {
			count = q.unmergedCount
		}
	}
	q.unmergedCount = max(q.unmergedCount-count, 0)
	cells := q.backlog[:count]
	q.backlog = q.backlog[count:]
	return cells
}

// countLeadingTests returns the number of test functions at the head of the queue that fit in one cell.
func (q *cellQueue) countLeadingTests() (count int) {
	for size := 0; count < maxBacklog; count++ {
		if count == len(q.backlog) {
			select {
			case code, isOpen := <-q.incoming:
				if !isOpen {
					return count
				}
				q.backlog = append(q.backlog, code)
			case <-time.After(min(time.Duration(count)*readAheadTimeout, maxReadAheadTimeout)):
				return count
			}
		}
		size += len(q.backlog[count]) + 1
		if size > parse.MaxBytes || !isTestFunction(q.backlog[count]) {
			break
		}
	}
	return count
}

// isTestFunction reports whether code is one function declaration with the name of a test.
func isTestFunction(code string) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", "package main\n"+code, parser.SkipObjectResolution)
	if err != nil || len(file.Decls) != 1 {
		return false
	}
	fn, isFunc := file.Decls[0].(*ast.FuncDecl)
	return isFunc && fn.Recv == nil && slices.Contains([]testrunner.Kind{testrunner.Plain, testrunner.Unit}, testrunner.ClassifyName(fn.Name.Name))
}

// countValidCells returns the number of cells before the first compile error of their concatenation.
func countValidCells(sh *shell.Shell, cells []string) int {
	errs := sh.ListCompileErrors(strings.Join(cells, "\n"))
	if len(errs) == 0 {
		return len(cells)
	}
	lineCount := 0
	return max(0, slices.IndexFunc(cells, func(code string) bool {
		lineCount += strings.Count(code, "\n") + 1
		return lineCount >= errs[0].Pos.Line
	}))
}
