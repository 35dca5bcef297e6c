// Command gotestcell is a Jupyter kernel for Go, with a console and a test runner for notebooks.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"gotestcell/internal/session"
	"gotestcell/internal/toolchain"
)

// exitStatus is an error that has already been printed, and only sets the exit status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() { os.Exit(runRootCommand()) }

func runRootCommand() int {
	root := &cobra.Command{
		Use: "gotestcell", Short: "Go notebooks with live values, isolated cells and attached tests",
		SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().String("engine", os.Getenv("GOTESTCELL_ENGINE"), "which engine runs cells: auto, yaegi or compile")
	root.AddCommand(newKernelCommand(), newTestCommand(), newServeCommand(), newMCPCommand(), newRunCommand(), newExportCommand())
	root.AddCommand(newInstallCommands()...)
	addConsoleCommand(root)
	err := root.Execute()
	var status exitStatus
	if err != nil && !errors.As(err, &status) {
		fmt.Fprintln(os.Stderr, "gotestcell:", err)
		status = 2
	}
	return int(status)
}

// getSessionOptions returns the options of a session in the working directory, with the --engine flag
// applied.
func getSessionOptions(command *cobra.Command) (options session.Options, err error) {
	engine, _ := command.Flags().GetString("engine")
	if options.Engine, err = session.ParseEngine(engine); err != nil {
		return options, err
	}
	if options.Dir, err = os.Getwd(); err != nil {
		return options, err
	}
	options.Toolchain, err = toolchain.Open(toolchain.Options{})
	return options, err
}

// newSignalContext returns the context of command, which an interrupt or SIGTERM cancels.
func newSignalContext(command *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
}
