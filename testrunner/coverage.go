package testrunner

import (
	"cmp"
	"context"
	"errors"
	"go/ast"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/engine/cover"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
)

// CoverOptions hold the flags -cover, -coverpkg and -coverprofile. The last two imply the first.
type CoverOptions struct {
	Enabled     bool
	Packages    cover.Patterns
	ProfilePath string
}

// IsEnabled reports whether statements are counted.
func (o CoverOptions) IsEnabled() bool {
	return o.Enabled || len(o.Packages) > 0 || o.ProfilePath != ""
}

// setProfilePath parses the value of -coverprofile.
func (o *CoverOptions) setProfilePath(path string) error {
	if strings.HasSuffix(path, ".go") || strings.HasSuffix(path, ".ipynb") {
		return errors.New("the profile would overwrite a Go file or a notebook")
	}
	o.ProfilePath = path
	return nil
}

// SetPackages parses the value of -coverpkg.
func (o *CoverOptions) SetPackages(list string) error {
	o.Packages = cover.ParsePatterns(list)
	if len(o.Packages) == 0 {
		return errors.New("expected a comma-separated list of package patterns, such as ./... or ./store")
	}
	return nil
}

// CollectCoverage is session.CollectCoverage without tests and their helpers.
func CollectCoverage(ctx context.Context, s *session.Session, getCellName func(parse.Source) string) {
	s.CollectCoverage(ctx, getCellName, func(fn *ast.FuncDecl) bool {
		return (fn.Recv == nil && ClassifyName(fn.Name.Name) != None) || slices.ContainsFunc(fn.Type.Params.List, hasTestingType)
	})
}

// coverageMIMEType is that of the cover.Summary in the output of a cell.
const coverageMIMEType = "application/vnd.gotestcell.coverage+json"

// showCoverage displays the coverage of second, the session in which the tests ran, and writes its profile.
func (c *CellRun) showCoverage(ctx context.Context, second *session.Session, selection Selection) error {
	CollectCoverage(ctx, second, func(source parse.Source) string {
		if strings.HasPrefix(source.Label, "In[") { // and not the name of a file that a magic loaded
			return source.Label
		}
		return ""
	})
	report := second.ReportCoverage(selection.Cover.Packages)
	c.coverage = report.Summarize()
	text := strings.Join(append([]string{report.Format(selection.Verbose)}, report.Warnings...), "\n")
	c.session.Sink().Display(output.Bundle{Data: map[string]any{"text/plain": text, coverageMIMEType: c.coverage}})

	path := selection.Cover.ProfilePath
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.session.Environment().Dir, path)
	}
	lines, err := report.FormatProfile(cmp.Or(c.notebook, filepath.Join(c.session.Options().Dir, "console")))
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(cover.ProfileHeader+lines), 0o666)
}

// TakeCoverage returns and clears the coverage that a run in a second worker has displayed. It may be nil.
func (r *Runner) TakeCoverage() *cover.Summary {
	coverage := r.coverage
	r.coverage = nil
	return coverage
}

// hasTestingType reports whether parameter has a type of package testing, which makes its function a test
// helper.
func hasTestingType(parameter *ast.Field) bool {
	return strings.HasPrefix(strings.TrimPrefix(types.ExprString(parameter.Type), "*"), "testing.")
}
