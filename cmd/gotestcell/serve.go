package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gotestcell/internal/frontend/rest"
	"gotestcell/testrunner/service"
)

const tokenVariable = "GOTESTCELL_TOKEN" //nolint:gosec // a variable name, not a credential

// consumeSecretVariable returns the environment variable name and unsets it, so that a notebook that prints its
// environment does not leak it.
func consumeSecretVariable(name string) string {
	defer func() { _ = os.Unsetenv(name) }()
	return os.Getenv(name)
}

func newServeCommand() *cobra.Command {
	var port uint16
	var token string
	command := &cobra.Command{
		Use: "serve DIR", Short: "Serve the tests of a directory's notebooks over HTTP, on the loopback interface", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			token = strings.TrimSpace(cmp.Or(token, consumeSecretVariable(tokenVariable)))
			options, err := getSessionOptions(command)
			if err != nil {
				return err
			}
			rootDir, err := service.OpenRootDir(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = rootDir.Close() }()
			listener, err := rest.Listen(port)
			if err != nil {
				return err
			}
			ctx, stop := newSignalContext(command)
			defer stop()
			banner := fmt.Sprintf("Serving %s at http://%s\n", args[0], listener.Addr())
			if token == "" {
				token = rand.Text()
				banner += "Token: " + token + "\n"
			}
			fmt.Print(banner)
			tests := service.New(options)
			defer tests.Close()
			go func() { _ = tests.Prepare(ctx, os.Stderr) }() // a run reports the same error
			return rest.Serve(ctx, listener, rest.NewHandler(tests, rootDir, token))
		},
	}
	command.Flags().Uint16Var(&port, "port", 0, "the port on 127.0.0.1 (default: any free port)")
	command.Flags().StringVar(&token, "token", "", "the token that clients must send (default: $"+tokenVariable+", or else a random token, which is printed)")
	return command
}
