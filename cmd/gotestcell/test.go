package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/notebook"
	"gotestcell/internal/toolchain"
	"gotestcell/testrunner/report"
	"gotestcell/testrunner/service"
)

func newTestCommand() *cobra.Command {
	flags := &testFlags{}
	command := &cobra.Command{
		Use: "test [NOTEBOOK or DIR]...", Short: "Run the tests of notebooks, as go test does",
		Long: "Run the tests of notebooks, as go test does. A long flag takes one dash or two.\n" +
			"The exit status is 1 if a test or cell failed, and 2 for bad usage, an unreadable notebook or no tests.",
		Example:            "  gotestcell test ./... -json\n  gotestcell test sales.ipynb --cell totals -run Total -v",
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			paths, err := flags.parseArgs(command.Flags(), args)
			if help, _ := command.Flags().GetBool("help"); help {
				return command.Help()
			} else if err != nil {
				return err
			}
			if err := flags.checkReportPaths(); err != nil {
				return err
			}
			ctx, stop := newSignalContext(command)
			defer stop()
			context.AfterFunc(ctx, stop) // a second interrupt terminates the process
			if flags.live.Server != "" {
				return flags.testLive(ctx)
			}
			return flags.testFiles(ctx, command, paths)
		},
	}
	flags.defineFlags(command.Flags())
	return command
}

func (f *testFlags) testFiles(ctx context.Context, command *cobra.Command, paths []string) error {
	notebooks, err := f.findNotebooks(paths)
	if err != nil {
		return err
	}
	options, err := getSessionOptions(command)
	if err == nil && f.status {
		return f.printStatus(ctx, options, notebooks, paths)
	}
	if err == nil { // so that Prepare builds only the worker that the runs use
		options, err = options.WithVariant(toolchain.Variant{Race: f.request.Selection.Race})
	}
	if err == nil && f.testFilePath != "" && len(notebooks) > 0 {
		err = f.applyTestFile(func(source string) error { return service.SetTests(notebooks[0], f.request.Cell, source) })
	}
	tests := service.New(options)
	defer tests.Close()
	if err == nil {
		err = tests.Prepare(ctx, os.Stderr)
	}
	if err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, f.request.Selection.FormatShuffleSeed())
	runs := make([]report.NotebookRun, len(notebooks))
	screen := newScreen(os.Stdout, os.Stderr, notebooks)
	var group errgroup.Group
	group.SetLimit(f.parallel)
	for i, path := range notebooks {
		group.Go(func() error {
			runs[i] = f.testNotebook(ctx, tests, screen.panes[i], !isExplicitPath(path, paths))
			return nil
		})
	}
	_ = group.Wait() // each element of runs records its own error
	return f.reportRuns(runs)
}

// findNotebooks returns the notebooks under paths that belong to this shard.
func (f *testFlags) findNotebooks(paths []string) ([]string, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	allNotebooks, err := notebook.Find(paths...)
	switch {
	case err != nil:
		return nil, err
	case len(allNotebooks) == 0:
		return nil, fmt.Errorf("no tests found: there is no notebook in %s", strings.Join(paths, ", "))
	case len(allNotebooks) > 1 && f.request.Cell != "":
		return nil, fmt.Errorf("--cell requires exactly one notebook, but %d were found", len(allNotebooks))
	}
	var shardNotebooks []string
	for i := f.shard - 1; i < len(allNotebooks); i += f.shardCount {
		shardNotebooks = append(shardNotebooks, allNotebooks[i])
	}
	if len(shardNotebooks) == 0 {
		fmt.Fprintf(os.Stderr, "gotestcell: shard %d/%d is empty; all %d notebooks are in other shards\n", f.shard, f.shardCount, len(allNotebooks))
	}
	return shardNotebooks, nil
}

// isExplicitPath reports whether path is one of paths, as opposed to a result of a directory search.
func isExplicitPath(path string, paths []string) bool {
	return slices.ContainsFunc(paths, func(argument string) bool { return filepath.Clean(argument) == path })
}

func (f *testFlags) testNotebook(ctx context.Context, tests *service.Service, pane *pane, isDiscovered bool) report.NotebookRun {
	defer pane.markDone()
	printer := report.NewPrinter(pane, f.getFormat(), pane.notebook)
	request := f.request
	request.Notebook = pane.notebook
	request.Progress = pane.newNoticeWriter()
	request.OnStart = pane.setProgress
	request.OnCell = printer.PrintCell
	run := report.NotebookRun{Notebook: pane.notebook}
	run.Report, run.Err = tests.Run(ctx, request)
	run.Skipped = isDiscovered && service.GetErrorCode(run.Err) == service.CodeNotGo
	if errors.Is(run.Err, context.Canceled) {
		run.Err = errInterrupted
	}
	printer.PrintSummary(run)
	return run
}

var errInterrupted = errors.New("interrupted")

// applyTestFile passes the content of --file to set. It rejects empty input, which is more likely a broken pipe
// than a request to delete the tests.
func (f *testFlags) applyTestFile(set func(source string) error) error {
	input := os.Stdin
	if f.testFilePath != "-" {
		var err error
		if input, err = os.Open(f.testFilePath); err != nil {
			return err
		}
		defer input.Close()
	}
	source, err := io.ReadAll(io.LimitReader(input, parse.MaxBytes+1))
	if err != nil {
		return err
	}
	if strings.TrimSpace(parse.NormalizeText(string(source))) == "" {
		return fmt.Errorf("--file %s is empty, so the cell's test file was not changed", f.testFilePath)
	}
	return set(string(source))
}

// reportRuns writes the requested reports, and returns the exit status of runs as an error.
func (f *testFlags) reportRuns(runs []report.NotebookRun) error {
	var status exitStatus
	hasTests := false
	for _, run := range runs {
		switch {
		case run.Skipped:
		case errors.Is(run.Err, errInterrupted) || (run.Err == nil && !run.Report.OK()):
			status = max(status, 1)
		case run.Err != nil:
			status = 2
			fmt.Fprintln(os.Stderr, "gotestcell:", run.Err)
		default:
			hasTests = hasTests || !run.Report.IsEmpty()
		}
	}
	if status != 0 && len(runs) > 1 && !f.json {
		fmt.Println("FAIL")
	}
	if err := f.saveReports(runs); err != nil {
		return err
	}
	return f.getExitError(status, hasTests)
}

func (f *testFlags) getExitError(status exitStatus, hasTests bool) error {
	switch {
	case status != 0:
		return status
	case !hasTests && f.shardCount == 1: // another shard may contain tests
		return errors.New("no tests found")
	}
	return nil
}

// checkReportPaths rejects a --junit or -coverprofile path that is not writable or would overwrite a notebook
// or Go file. It is called before the tests run.
func (f *testFlags) checkReportPaths() error {
	for _, path := range []string{f.junitPath, f.request.Selection.Cover.ProfilePath} {
		if strings.HasSuffix(path, ".ipynb") || strings.HasSuffix(path, ".go") {
			return fmt.Errorf("a report would overwrite %s: pass another path to --junit or -coverprofile", path)
		}
		if path == "" {
			continue
		}
		if err := checkWritable(path); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	return nil
}

func (f *testFlags) saveReports(runs []report.NotebookRun) error {
	save := func(path string, write func(io.Writer, []report.NotebookRun) error) error {
		if path == "" {
			return nil
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(write(file, runs), file.Close())
	}
	return errors.Join(save(f.junitPath, report.WriteJUnit), save(f.request.Selection.Cover.ProfilePath, report.WriteProfile))
}
