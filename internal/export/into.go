package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/suggest"
	"gotestcell/internal/upstream"
)

// Unlike Export, ExportInto translates no statements. It takes the namespace after the last cell, computes
// the closure of the named declarations, and copies their source with their own names. What would need
// renaming or support code is an error.

// IntoOptions configure ExportInto. Out is the package's directory.
type IntoOptions struct {
	Options
	// Names are the declarations to export. T.m names a method.
	Names []string
	// FileName is the name of the Go file. By default it is derived from the first of Names.
	FileName string
}

// extractor holds the state of ExportInto.
type extractor struct {
	*exporter
	target *targetPackage
	// notebookNamespace is the namespace after the last cell.
	notebookNamespace *check.Namespace
	// segments are the source segments of the surviving cells, followed by those of test code.
	segments []*segment
	// declarations caches getDeclaration, by position.
	declarations map[token.Pos]*declaration
	// roots are the named declarations, code is their closure, and testCode what only tests need.
	roots, code, testCode []*declaration
}

// ExportInto adds declarations of a notebook, what they need, and their tests to an existing package.
// The error is a RejectionError if the notebook or the package is the cause.
func ExportInto(ctx context.Context, file *notebook.Notebook, options IntoOptions) (report Report, err error) {
	if options.Out, err = filepath.Abs(options.Out); err != nil {
		return report, err
	}
	analyzer, err := nbexec.NewAnalyzer(file, options.Options.Options, options.Progress)
	if err != nil {
		return report, err
	}
	defer analyzer.Close()
	analysis, err := upstream.Analyze(ctx, analyzer, file)
	if err != nil {
		return report, err
	}
	if len(analysis.Cells) == 0 {
		return report, RejectionError{"it has no code to export"}
	}
	x := &extractor{exporter: newExporter(file, analysis, options.Options), declarations: map[token.Pos]*declaration{}}
	stem := strings.TrimSuffix(cmp.Or(options.FileName, deriveFileStem(options.Names[0])), ".go")
	if x.target, err = x.loadTargetPackage(ctx, stem); err != nil {
		return report, err
	}
	currentPlans := analyzer.ListSurvivingPlans()
	x.cells = slices.DeleteFunc(slices.Clone(x.cells), func(cell *upstream.RecordedCell) bool { return !slices.Contains(currentPlans, cell.CheckedPlan) })
	x.selectCode(options.Names)
	if x.rejections == nil {
		x.selectTests(ctx)
	}
	if err = ctx.Err(); err == nil && x.rejections == nil {
		err = x.writePackage(ctx, stem)
	}
	if err == nil && x.rejections != nil {
		err = x.rejections
	}
	return x.report, err
}

// deriveFileStem returns name in lower case. It drops underscores, which could form a suffix such as _linux.
func deriveFileStem(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", ".", "").Replace(name))
}

// containsIdentifier reports whether source contains one of names as a word.
func containsIdentifier(source string, names []string) bool {
	return slices.ContainsFunc(identifierPattern().FindAllString(source, -1), func(word string) bool { return slices.Contains(names, word) })
}

var identifierPattern = lazyregexp.New(`[\pL_][\pL\pN_]*`)

// selectCode sets x.roots and x.code.
func (x *extractor) selectCode(names []string) {
	x.notebookNamespace = x.cells[len(x.cells)-1].After
	x.ns = x.notebookNamespace
	for _, x.cell = range x.cells {
		if x.cell.Err != nil && containsIdentifier(x.cell.Source, names) {
			x.warnf("it is ignored, because %s", formatCheckError(x.cell.Err))
		}
		for _, step := range x.cell.Steps {
			if step.Go != nil && step.ScratchOf == "" {
				x.segments = append(x.segments, &segment{Cell: step.Go, origin: x.cell, effects: step.Effects})
			}
		}
	}
	var knownNames []string
	for _, def := range x.listDefs(x.notebookNamespace) {
		knownNames = append(knownNames, def.Name)
	}
	for _, name := range names {
		switch def := x.notebookNamespace.Get(name); {
		case def == nil || def.Kind == check.Import || name == check.LastResult:
			x.rejections = append(x.rejections, fmt.Sprintf("the notebook does not declare %s%s", name, suggest.Hint(name, knownNames)))
		case isTest(def):
			x.rejections = append(x.rejections, name+" is a test; name the declarations that it tests, and it is exported with them")
		default:
			x.roots = append(x.roots, x.getDeclaration(def))
		}
	}
	x.code = x.computeClosure(x.roots...)
	for i, d := range x.code {
		x.cell = d.cell
		for _, problem := range x.listProblems(d, x.code[:i]) {
			x.rejectf("%s", problem)
		}
		x.reportOmittedWrites(d)
	}
}

// writePackage generates the files, checks them with go vet, writes them, and runs their tests.
func (x *extractor) writePackage(ctx context.Context, stem string) error {
	files, origins := x.generateFiles(stem)
	if x.rejections != nil {
		return nil
	}
	if len(files) == 0 {
		x.report.Warnings = append(x.report.Warnings, "the package already has all of these declarations")
		return nil
	}
	if err := x.vetWithOverlay(ctx, stem, files, origins); err != nil || x.rejections != nil {
		return err
	}
	if _, err := fingerprint.CreateStoreDirectory(filepath.Dir(x.file.Path)); err != nil {
		return err
	}
	if err := x.writeFiles(files, x.collectTestData(), x.target.manifestPath); err != nil || x.rejections != nil {
		return err
	}
	var testNames []string
	for _, d := range x.testCode {
		if d.isTest {
			testNames = append(testNames, d.names[0])
		}
	}
	if len(testNames) == 0 {
		return nil
	}
	_, failure, err := x.analysis.Session.Workspace().RunGoCommand(ctx, x.options.Out, "test", "-vet=off", "-run=^("+strings.Join(testNames, "|")+")$")
	if failure != "" {
		x.report.Findings = append(x.report.Findings, "go test fails on the exported tests:\n"+failure)
	}
	return err
}

// generateFiles returns the Go files by name. It omits the declarations that the package already has.
func (x *extractor) generateFiles(stem string) (files map[string][]byte, origins map[string][]origin) {
	// The package's declarations take precedence over the name of an import.
	declaredNames := slices.Collect(maps.Keys(x.target.declarations))
	for _, d := range slices.Concat(x.code, x.testCode) {
		declaredNames = append(declaredNames, d.names...)
	}
	for _, name := range declaredNames {
		reserved, _ := x.internEntity("reserved "+name, name)
		reserved.rank = 0
	}
	x.assignNames()

	files = map[string][]byte{}
	origins = map[string][]origin{}
	for name, declarations := range map[string][]*declaration{stem + ".go": x.code, stem + "_test.go": x.testCode} {
		declarations = slices.DeleteFunc(slices.Clone(declarations), x.isInTarget)
		slices.SortStableFunc(declarations, compareDeclarations)
		var entities []*entity
		clear(x.blankImports)
		for _, d := range declarations {
			entities = append(entities, &entity{code: d.code, cell: d.cell})
			for _, path := range d.blankImports {
				x.blankImports[path] = true
			}
		}
		if len(entities) > 0 {
			files[name], origins[name] = x.generateFile("package "+x.target.Name, "", entities, false)
		}
	}
	return files, origins
}

// vetWithOverlay runs go vet on the package as it will be with files. A compile error rejects the export.
func (x *extractor) vetWithOverlay(ctx context.Context, stem string, files map[string][]byte, origins map[string][]origin) error {
	workspace := x.analysis.Session.Workspace()
	tempDir, err := workspace.TempDir()
	if err != nil {
		return err
	}
	replacements := map[string]string{}
	for _, name := range x.target.exportedFiles {
		replacements[filepath.Join(x.options.Out, name)] = ""
	}
	for name, text := range files {
		replacements[filepath.Join(x.options.Out, name)] = filepath.Join(tempDir, name)
		err = errors.Join(err, os.WriteFile(filepath.Join(tempDir, name), text, 0o600))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replacements}) // strings always encode
	overlayPath := filepath.Join(tempDir, stem+".json")
	if err := errors.Join(err, os.WriteFile(overlayPath, overlay, 0o600)); err != nil {
		return err
	}
	_, diagnostics, err := workspace.RunGoCommand(ctx, x.options.Out, "vet", "-overlay="+overlayPath)
	diagnostics = regexp.MustCompile(`\S*`+regexp.QuoteMeta(filepath.Base(tempDir)+string(filepath.Separator))).ReplaceAllString(diagnostics, "")
	if diagnostics == "" {
		return err
	}
	// Only a build distinguishes a compile error from a diagnostic of vet.
	_, compileErrors, err := workspace.RunGoCommand(ctx, x.options.Out, "list", "-test", "-export", "-overlay="+overlayPath)
	if compileErrors != "" {
		x.rejections = RejectionError{"the package would not compile:\n" + diagnostics}
		return nil
	}
	for line := range strings.Lines(diagnostics + "\n") {
		if match := diagnosticPattern.FindStringSubmatch(line); match != nil && files[match[2]] != nil {
			x.reportDiagnostics(line, origins)
		}
	}
	return err
}

// collectTestData returns the files under testdata that the tests name, and their seed corpora.
func (x *extractor) collectTestData() map[string][]byte {
	data := map[string][]byte{}
	for _, d := range x.testCode {
		x.cell = d.cell
		for _, name := range d.fileNames {
			if strings.HasPrefix(filepath.ToSlash(filepath.Clean(name)), "testdata/") {
				x.addData(data, x.cells[0].Dirs[0], name)
			}
		}
		if d.isTest {
			x.addSeedCorpus(data, d.names[0], d.names[0])
		}
	}
	return data
}
