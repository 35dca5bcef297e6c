package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"gotestcell/internal/frontend/console"
	"gotestcell/internal/frontend/jupyter"
	"gotestcell/internal/shell"
)

// addConsoleCommand adds the console command to root, and makes it the default when no command is given.
func addConsoleCommand(root *cobra.Command) {
	root.RunE = runConsole
	root.Version = version
	engines := cobra.FixedCompletions([]string{"auto", "yaegi", "compile"}, cobra.ShellCompDirectiveNoFileComp)
	_ = root.RegisterFlagCompletionFunc("engine", engines) // the flag exists
	root.AddCommand(&cobra.Command{
		Use: "console", Short: "Type Go at a prompt, or pipe it in (the default command)", Args: cobra.NoArgs, RunE: runConsole,
		ValidArgsFunction: cobra.NoFileCompletions,
	})
}

func runConsole(command *cobra.Command, _ []string) error {
	options, err := getSessionOptions(command)
	if err != nil {
		return err
	}
	options.Toolchain.UsePreviousGo(command.Context())
	shell, err := shell.NewShell(shell.Options{Options: options})
	if err != nil {
		return err
	}
	banner := jupyter.Handler{Version: version}.Info().Banner
	if err = console.Run(command.Context(), shell, banner+" Ctrl-D exits."); errors.Is(err, console.ErrFailed) {
		err = exitStatus(1)
	}
	return cmp.Or(err, shell.Close())
}
