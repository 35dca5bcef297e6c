package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gotestcell/internal/frontend/jupyter"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/tempfile"
)

func newRunCommand() *cobra.Command {
	var outputPath string
	var parameters []string
	var shouldPrint bool
	var timeout time.Duration
	command := &cobra.Command{
		Use: "run NOTEBOOK", Short: "Run a notebook, and save it with its outputs", Args: cobra.ExactArgs(1),
		Example: "  gotestcell run report.ipynb -o march.ipynb -p month=3 -p region=north",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if timeout < 0 {
				return fmt.Errorf("invalid value %s for --timeout: expected a positive duration", timeout)
			}
			options := nbexec.Options{Progress: os.Stderr}
			if options.Parameters, err = parseParameters(parameters); err != nil {
				return err
			}
			if options.Options, err = getSessionOptions(command); err != nil {
				return err
			}
			options.RunTimeout = timeout
			ctx, stop := newSignalContext(command)
			defer stop()
			if shouldPrint {
				return printNotebook(ctx, args[0], command.OutOrStdout(), options)
			}
			return runNotebook(ctx, args[0], cmp.Or(outputPath, args[0]), options)
		},
	}
	command.Flags().StringVarP(&outputPath, "output", "o", "", "the notebook to write, or a page if it ends in .html (default: NOTEBOOK)")
	command.Flags().StringArrayVarP(&parameters, "param", "p", nil, "name=value, for a variable of the cell tagged parameters")
	command.Flags().BoolVar(&shouldPrint, "print", false, "print the cells with their outputs, and save nothing")
	command.Flags().DurationVar(&timeout, "timeout", 0, "the timeout of each cell's statements (default: none)")
	command.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "parameter" {
			return "param"
		}
		return pflag.NormalizedName(name)
	})
	command.MarkFlagsMutuallyExclusive("print", "output")
	return command
}

// parseParameters converts the name=value arguments of --param to a map.
func parseParameters(arguments []string) (map[string]string, error) {
	values := map[string]string{}
	for _, argument := range arguments {
		name, value, ok := strings.Cut(argument, "=")
		if !ok {
			return nil, fmt.Errorf("invalid value %q for --param: expected name=value", argument)
		}
		values[name] = value
	}
	return values, nil
}

func printNotebook(ctx context.Context, path string, stdout io.Writer, options nbexec.Options) error {
	file, err := nbexec.Read(path)
	if err != nil {
		return err
	}
	runErr := nbexec.Record(ctx, file, options)
	if !hasOutputs(runErr) {
		return runErr
	}
	return cmp.Or(file.Print(stdout), reportFailure(path, runErr))
}

// hasOutputs reports whether a run that ended with runErr has recorded its outputs.
func hasOutputs(runErr error) bool {
	_, isCellError := errors.AsType[*nbexec.CellError](runErr)
	return runErr == nil || isCellError || errors.Is(runErr, context.Canceled)
}

// reportFailure prints a non-nil runErr, and converts it to exit status 1.
func reportFailure(path string, runErr error) error {
	if runErr == nil {
		return nil
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", path, runErr)
	return exitStatus(1)
}

func runNotebook(ctx context.Context, path, outputPath string, options nbexec.Options) error {
	file, err := nbexec.Read(path)
	if err != nil {
		return err
	}
	if err := checkWritable(outputPath); err != nil {
		return fmt.Errorf("cannot write %s: %w", outputPath, err)
	}
	sourceInfo, _ := os.Stat(path)
	outputInfo, _ := os.Stat(outputPath)
	inPlace := os.SameFile(sourceInfo, outputInfo)
	original, _ := os.ReadFile(path)
	options.KeepUnreached = inPlace
	runErr := nbexec.Record(ctx, file, options)
	if !hasOutputs(runErr) {
		return runErr
	}
	if extension := strings.ToLower(filepath.Ext(outputPath)); !inPlace && (extension == ".html" || extension == ".htm") {
		return cmp.Or(file.WriteHTML(outputPath), reportFailure(path, runErr))
	}
	file.SetLanguageInfo(jupyter.Handler{}.Info().Language)
	if current, _ := os.ReadFile(path); inPlace && !bytes.Equal(current, original) {
		if outputPath, err = createSiblingFile(path); err != nil {
			return err
		}
		runErr = errors.Join(runErr, fmt.Errorf("the notebook was modified during the run, so the outputs are in %s", outputPath))
	}
	return cmp.Or(file.Write(outputPath), reportFailure(path, runErr))
}

// checkWritable returns an error if path cannot be written. It is called before a long run, whose outputs would
// otherwise be lost.
func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return errors.New("the path is a directory")
	} else if err == nil && !info.Mode().IsRegular() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	probePath := filepath.Join(filepath.Dir(path), tempfile.NewName(filepath.Dir(path)))
	if err := os.WriteFile(probePath, nil, 0o666); err != nil {
		return errors.Unwrap(err)
	}
	return os.Remove(probePath)
}

// createSiblingFile creates an empty notebook file with a unique name in the directory of path.
func createSiblingFile(path string) (string, error) {
	file, err := os.CreateTemp(filepath.Dir(path), strings.TrimSuffix(filepath.Base(path), ".ipynb")+".*.ipynb")
	if err != nil {
		return "", err
	}
	return file.Name(), file.Close()
}
