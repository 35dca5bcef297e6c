package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"

	"gotestcell/internal/export"
	"gotestcell/internal/nbexec"
)

func newExportCommand() *cobra.Command {
	options := export.Options{Progress: os.Stderr}
	var packageDir string
	command := &cobra.Command{
		Use: "export NOTEBOOK -o DIR", Short: "Write a notebook as a Go module, or add its declarations to a package", Args: cobra.MinimumNArgs(1),
		Example: "  gotestcell export sales.ipynb -o sales\n  gotestcell export sales.ipynb --into ./report ParseRow Total",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if options.Options, err = getSessionOptions(command); err != nil {
				return err
			}
			ctx, stop := newSignalContext(command)
			defer stop()
			if command.Flags().Changed("into") {
				return exportIntoPackage(ctx, args, packageDir, options)
			}
			return exportModule(ctx, args, options)
		},
	}
	command.Flags().StringVarP(&options.Out, "output", "o", "", "the output directory of the module; with --into, the name of the Go file")
	command.Flags().BoolVar(&options.Main, "main", false, "write a program, not a package")
	command.Flags().StringVar(&options.Module, "module", "", "the module's path (default: example.com/ and the notebook's name)")
	command.Flags().StringVar(&packageDir, "into", "", "add the named declarations, what they need and their tests to the package in this `directory`")
	command.MarkFlagsMutuallyExclusive("into", "main")
	command.MarkFlagsMutuallyExclusive("into", "module")
	return command
}

func exportModule(ctx context.Context, args []string, options export.Options) error {
	if len(args) > 1 {
		return fmt.Errorf("export: unexpected argument %q; names of declarations require --into", args[1])
	}
	if options.Out == "" {
		return errors.New("export: missing output directory; set it with -o, as in -o sales")
	}
	if err := module.CheckImportPath(options.Module); options.Module != "" && err != nil {
		return fmt.Errorf("--module: %w", err)
	}
	file, err := nbexec.Read(args[0])
	if err != nil {
		return err
	}
	report, err := export.Export(ctx, file, options)
	return printExportReport(args[0], options.Out, report, err)
}

// exportIntoPackage takes the notebook from args, or else the only one in the working directory.
func exportIntoPackage(ctx context.Context, args []string, packageDir string, options export.Options) error {
	isNotebook := func(arg string) bool { return strings.HasSuffix(arg, ".ipynb") }
	intoOptions := export.IntoOptions{Options: options, FileName: options.Out, Names: slices.DeleteFunc(slices.Clone(args), isNotebook)}
	intoOptions.Out = packageDir
	paths := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !isNotebook(arg) })
	if len(paths) == 0 {
		paths, _ = filepath.Glob("*.ipynb") // the pattern is valid
	}
	switch {
	case packageDir == "":
		return errors.New("--into is empty")
	case len(paths) != 1:
		return fmt.Errorf("export: expected one notebook, found %d; name it, as in gotestcell export sales.ipynb --into %s NAME", len(paths), packageDir)
	case len(intoOptions.Names) == 0:
		return errors.New("export: --into requires the names of the declarations to export")
	case intoOptions.FileName != "" && (!goFileNamePattern.MatchString(intoOptions.FileName) || strings.HasSuffix(intoOptions.FileName, "_test.go")):
		return fmt.Errorf("invalid value %q for -o: with --into, expected the name of a Go file that is not a test file, such as parse.go", intoOptions.FileName)
	}
	file, err := nbexec.Read(paths[0])
	if err != nil {
		return err
	}
	report, err := export.ExportInto(ctx, file, intoOptions)
	return printExportReport(paths[0], packageDir, report, err)
}

var goFileNamePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN_-]*\.go$`)

func printExportReport(path, outputDir string, report export.Report, err error) error {
	findings, isRejected := errors.AsType[export.RejectionError](err)
	switch {
	case isRejected || errors.Is(err, context.Canceled):
		report = export.Report{Findings: append(findings, "nothing was written")}
	case err != nil:
		return err
	}
	for _, name := range report.Files {
		fmt.Println(filepath.Join(outputDir, name))
	}
	for _, line := range slices.Concat(report.Warnings, report.Findings) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", path, line)
	}
	if len(report.Findings) > 0 {
		return exitStatus(1)
	}
	return nil
}
