package main

import (
	"os"

	"github.com/spf13/cobra"

	"gotestcell/internal/frontend/jupyter"
	"gotestcell/internal/frontend/testcomm"
	"gotestcell/internal/shell"
	"gotestcell/kernel"
)

func newKernelCommand() *cobra.Command {
	var connectionFile string
	command := &cobra.Command{
		Use: "kernel -f CONNECTION_FILE", Short: "Run as a Jupyter kernel; Jupyter calls this",
		// Some front ends add arguments of their own.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(command *cobra.Command, _ []string) error {
			server, err := kernel.ListenFile(connectionFile)
			if err != nil {
				return err
			}
			defer server.Close()
			options, err := getSessionOptions(command)
			if err != nil {
				return err
			}
			options.Toolchain.UsePreviousGo(command.Context())
			shell, err := shell.NewShell(shell.Options{Options: options, Notebook: os.Getenv("JPY_SESSION_NAME")})
			if err != nil {
				return err
			}
			jupyter.RegisterDebugger(server, shell)
			server.Serve(command.Context(), testcomm.Register(server, jupyter.Handler{Shell: shell, Version: version}, shell, options))
			return shell.Close()
		},
	}
	command.Flags().StringVarP(&connectionFile, "connection-file", "f", "", "the connection file that Jupyter wrote")
	_ = command.MarkFlagRequired("connection-file")
	return command
}
