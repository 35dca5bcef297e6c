package main

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"gotestcell/internal/session"
	"gotestcell/internal/toolchain"
	"gotestcell/kernelspec"
)

// version is set by the Makefile.
var version = "dev"

func newInstallCommands() []*cobra.Command {
	return []*cobra.Command{newInstallCommand(), newUninstallCommand(), newDoctorCommand(), newVersionCommand(), newStageCommand()}
}

func getExecutablePath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func newInstallCommand() *cobra.Command {
	var prefix string
	var includesRace bool
	command := &cobra.Command{
		Use: "install", Short: "Install the Jupyter kernel and this command", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			options := kernelspec.Options{Race: includesRace, Out: command.OutOrStdout()}
			options.Engine, _ = command.Flags().GetString("engine")
			if _, err = session.ParseEngine(options.Engine); err != nil {
				return err
			}
			if options.Executable, err = getExecutablePath(); err != nil {
				return err
			}
			if options.Layout, err = resolveLayout(prefix); err != nil {
				return err
			}
			if options.Toolchain, err = toolchain.Open(toolchain.Options{}); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt)
			defer stop()
			return kernelspec.Install(ctx, options)
		},
	}
	command.Flags().BoolVar(&includesRace, "race", false, "also build the race detector's worker, which is otherwise built on first use")
	return addPrefixFlag(command, &prefix)
}

func addPrefixFlag(command *cobra.Command, prefix *string) *cobra.Command {
	command.Flags().StringVar(prefix, "prefix", "",
		"the installation `directory`, such as a Python environment (default: the prefix of this executable, else the per-user directories)")
	_ = command.MarkFlagDirname("prefix")
	command.ValidArgsFunction = cobra.NoFileCompletions
	return command
}

func resolveLayout(prefix string) (kernelspec.Layout, error) {
	if prefix != "" {
		return kernelspec.NewLayout(prefix)
	}
	path, err := getExecutablePath()
	if err != nil {
		return kernelspec.Layout{}, err
	}
	return kernelspec.FindLayout(path)
}

func newUninstallCommand() *cobra.Command {
	var prefix string
	return addPrefixFlag(&cobra.Command{
		Use: "uninstall", Short: "Remove the Jupyter kernel and this command", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			layout, err := resolveLayout(prefix)
			if err != nil {
				return err
			}
			return kernelspec.Uninstall(layout, command.OutOrStdout())
		},
	}, &prefix)
}

func newDoctorCommand() *cobra.Command {
	var prefix string
	return addPrefixFlag(&cobra.Command{
		Use: "doctor", Short: "Check the installation, and print how to fix each problem", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			layout, err := resolveLayout(prefix)
			if err != nil {
				return err
			}
			findings := kernelspec.Diagnose(layout)
			for _, finding := range findings {
				if _, err := fmt.Fprintln(command.OutOrStdout(), finding); err != nil {
					return err
				}
			}
			if slices.ContainsFunc(findings, kernelspec.Finding.Failed) {
				return exitStatus(1)
			}
			return nil
		},
	}, &prefix)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(command.OutOrStdout(), "gotestcell %s, built with %s for %s/%s\n",
				version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}

func newStageCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stage DIR", Short: "Write a distribution to DIR; `make dist` calls this", Args: cobra.ExactArgs(1), Hidden: true,
		RunE: func(command *cobra.Command, args []string) error {
			path, err := getExecutablePath()
			if err != nil {
				return err
			}
			tools, err := toolchain.Open(toolchain.Options{})
			if err != nil {
				return err
			}
			return kernelspec.Stage(command.Context(), args[0], path, tools)
		},
	}
}
