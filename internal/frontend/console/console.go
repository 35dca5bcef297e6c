// Package console runs cells that are typed in a terminal or piped to standard input.
package console

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/term"

	"gotestcell/internal/output"
	"gotestcell/internal/shell"
)

// ErrFailed reports that a piped cell failed. The cell's error has already been printed.
var ErrFailed = errors.New("a cell failed")

type console struct {
	shell          *shell.Shell
	screen         *screen
	executionCount int
	isPiped        bool
	// interrupts receives SIGINT for the console's lifetime, so that Ctrl-C between cells does not terminate
	// the process.
	interrupts chan os.Signal
}

// Run executes cells from standard input until EOF. It prints banner only in a terminal.
func Run(ctx context.Context, shell *shell.Shell, banner string) error {
	interactive := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	c := &console{shell: shell, screen: newScreen(interactive), isPiped: !interactive, interrupts: make(chan os.Signal, 1)}
	shell.Session.Begin(0, c.screen) // displays the progress of the first worker build
	signal.Notify(c.interrupts, os.Interrupt)
	defer signal.Stop(c.interrupts)
	if interactive {
		fmt.Println(banner)
		return c.runInteractive(ctx)
	}
	return c.runPiped(ctx, os.Stdin)
}

// executeCell runs a cell, which Ctrl-C interrupts, and shows its error.
func (c *console) executeCell(ctx context.Context, request shell.Request) (ok, interrupted bool) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	c.executionCount++
	c.screen.beginCell(ctx, c.executionCount)
	request.Count = c.executionCount
	request.Sink = c.screen
	request.IsConsole = true
	request.IsScript = c.isPiped
	err := c.shell.Execute(ctx, request)
	var cellErr *output.Error
	errors.As(err, &cellErr)
	c.screen.endCell(cellErr, ctx.Err() != nil)
	return err == nil, ctx.Err() != nil
}
