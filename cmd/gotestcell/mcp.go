package main

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"gotestcell/internal/frontend/jupyterclient"
	"gotestcell/internal/frontend/mcpserver"
	"gotestcell/testrunner/service"
)

func newMCPCommand() *cobra.Command {
	var server string
	command := &cobra.Command{
		Use: "mcp", Short: "Serve notebooks' tests and live sessions as MCP tools, on standard I/O", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			token := jupyterclient.FindToken(server, consumeSecretVariable)
			options, err := getSessionOptions(command)
			if err != nil {
				return err
			}
			ctx, stop := newSignalContext(command)
			defer stop()
			tests := service.New(options)
			defer tests.Close()
			kernels := mcpserver.NewKernels(options)
			defer kernels.Close()
			tools := mcpserver.New(ctx, mcpserver.Options{Version: version, Files: tests, Kernels: kernels, Server: server, Token: token})
			err = tools.Run(ctx, &mcp.StdioTransport{})
			if ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	command.Flags().StringVar(&server, "server", "", "the `URL` of the Jupyter server that has the live sessions; its token is $JUPYTER_TOKEN or $JUPYTERHUB_API_TOKEN")
	return command
}
