package export

import (
	"cmp"
	"context"
	"fmt"
	"go/format"
	"go/token"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/graph"
	"gotestcell/internal/toolchain"
	"gotestcell/internal/upstream"
)

var invalidNameChars = regexp.MustCompile(`[^a-z0-9]`)

// derivePackageName returns a valid package name based on the notebook's file name.
func (e *exporter) derivePackageName() string {
	name := invalidNameChars.ReplaceAllString(strings.ToLower(strings.TrimSuffix(filepath.Base(e.file.Path), ".ipynb")), "")
	name = strings.TrimLeft(name, "0123456789")
	if !token.IsIdentifier(name) || slices.Contains([]string{"main", "init", "internal", "vendor", "testdata", "documentation"}, name) {
		return name + "notebook"
	}
	return name
}

// buildModule generates the module's files, checks them with go vet, and writes them.
func (e *exporter) buildModule(ctx context.Context) error {
	name := e.derivePackageName()
	run := e.generateRun()
	code, tests := e.partitionEntities(run)
	if e.rejections != nil {
		return nil
	}
	e.assignNames()
	module := toolchain.Standalone{Dir: e.options.Out, Files: map[string][]byte{}, Godebug: map[string]string{}}
	for _, cell := range e.cells {
		for _, segment := range cell.Steps {
			maps.Copy(module.Godebug, segment.Godebug)
		}
	}
	for _, n := range slices.Concat(code, tests) {
		for _, used := range e.listReferences(n) {
			module.Imports = append(module.Imports, used.path)
		}
	}
	module.Imports = slices.DeleteFunc(slices.AppendSeq(module.Imports, maps.Keys(e.blankImports)), func(path string) bool {
		return path == "" || isSupportPath(path)
	})
	module.Path = cmp.Or(e.options.Module, cmp.Or(toolchain.FindInternalParent(module.Imports), "example.com")+"/"+name)
	doc := "Package " + name + " is"
	if e.options.Main {
		doc = "Command " + name + " is"
		name = "main"
		run.name = name
	}
	doc = fmt.Sprintf("// %s the notebook %s.\n", doc, sanitizeForComment(filepath.Base(e.file.Path)))
	e.warnRenamedTypes(name)
	origins := map[string][]origin{}
	module.Files[name+".go"], origins[name+".go"] = e.generateFile(doc+"package "+name, module.Path, code, false)
	if len(tests) > 0 {
		module.Files[name+"_test.go"], origins[name+"_test.go"] = e.generateFile("package "+name, module.Path, tests, true)
	}
	if err := e.addSupportFiles(module.Path, module.Files); err != nil || e.rejections != nil {
		return err
	}
	findings, err := e.analysis.Session.Workspace().CompleteModule(ctx, module)
	if err != nil {
		return err
	}
	e.reportDiagnostics(findings, origins)
	if e.rejections != nil {
		return nil
	}
	return e.writeFiles(module.Files, e.collectDataFiles(module.Files), filepath.Join(e.options.Out, manifestName))
}

func isSupportPath(path string) bool { return strings.HasPrefix(path, "gotestcell/internal/") }

// generateRun returns the function Run, which calls the cells' functions in order.
func (e *exporter) generateRun() *entity {
	run, _ := e.internEntity("run", "Run")
	run.cell = e.cells[len(e.cells)-1]
	var calls []string
	if !e.options.Main {
		calls = e.generateRunPrologue(run)
	}
	enter := func(position int) {
		if e.usesBefore {
			calls = append(calls, fmt.Sprintf("%s(%d)", e.useNotebookSupport("position.go", "Enter"), position))
		}
	}
	for _, n := range e.cellFuncs {
		enter(n.cell.Position)
		calls = append(calls, n.formatPlaceholder()+"()")
	}
	enter(run.cell.Position + 1)
	run.code = fmt.Sprintf("func %s() {\n%s\n}", run.formatPlaceholder(), strings.Join(calls, "\n"))
	if !e.options.Main {
		run.code = "// " + run.formatPlaceholder() + " runs the notebook's statements in order. Call it before using what they compute.\n" + run.code
	}
	return run
}

// partitionEntities splits the declarations between the package and its tests, each in cell order.
func (e *exporter) partitionEntities(run *entity) (code, tests []*entity) {
	roots := []*entity{run}
	methodsByOwner := map[*entity][]*entity{}
	for _, n := range e.entities {
		if n.owner != nil && (!n.forTests || n.owner.forTests) && !e.usesTesting(n) {
			methodsByOwner[n.owner] = append(methodsByOwner[n.owner], n)
		}
		if n.code != "" && !n.forTests && !e.usesTesting(n) {
			roots = append(roots, n)
		}
	}
	inPackage := map[*entity]bool{}
	// A method can be called through an interface without being referenced.
	for _, n := range graph.Reach(roots, func(n *entity) []*entity {
		return append(e.listReferences(n), methodsByOwner[n]...)
	}) {
		inPackage[n] = true
		if slices.Contains(e.tests, n) {
			e.cell = n.cell
			e.rejectf("%s is a test, and so cannot be called by the exported package; move its body into a function", n.preferredName)
		}
	}
	for _, n := range e.entities {
		switch {
		case n.code == "" || strings.HasPrefix(n.code, declaredByPrefix):
		case inPackage[n]:
			code = append(code, n)
		default:
			tests = append(tests, n)
		}
	}
	getPosition := func(n *entity) int {
		if n == e.byKey["replayer"] {
			return 0
		}
		return n.cell.Position
	}
	for _, list := range [][]*entity{code, tests} {
		slices.SortStableFunc(list, func(a, b *entity) int {
			return cmp.Or(cmp.Compare(getPosition(a), getPosition(b)), cmp.Compare(a.offset, b.offset))
		})
	}
	return code, tests
}

// An origin records that the generated lines from line onward belong to cell.
type origin struct {
	line int
	cell *upstream.RecordedCell
}

// shortVariable matches the declarations that need no empty line between them.
var shortVariable = regexp.MustCompile(`^var .*\n$`)

func (e *exporter) generateFile(header, module string, declarations []*entity, isTests bool) (text []byte, origins []origin) {
	parts := []string{e.formatSource(header + "\n\n" + relocateImports(module, e.formatImports(declarations, isTests)))}
	lines := strings.Count(parts[0], "\n") + 2
	for _, n := range declarations {
		e.cell = n.cell
		part := strings.TrimPrefix(e.formatSource("package p\n\n"+e.expandPlaceholders(strings.TrimSpace(n.code))), "package p\n\n")
		if last := len(parts) - 1; shortVariable.MatchString(part) && shortVariable.MatchString(parts[last]) {
			parts[last] = strings.TrimSuffix(parts[last], "\n")
			lines--
		}
		origins = append(origins, origin{lines, n.cell})
		parts = append(parts, part)
		lines += strings.Count(part, "\n") + 1
	}
	return []byte(e.formatSource(strings.Join(parts, "\n"))), origins
}

func (e *exporter) formatSource(source string) string {
	text, err := format.Source([]byte(source))
	if err != nil {
		e.rejectf("its exported form is not valid Go: %v", err)
	}
	return string(text)
}

func (e *exporter) formatImports(declarations []*entity, isTests bool) string {
	specs := map[string]string{}
	for path, inPackage := range e.blankImports {
		if inPackage != isTests {
			specs[path] = "_ "
		}
	}
	for _, n := range declarations {
		for _, used := range e.listReferences(n) {
			specs[used.path] = used.name + " "
			if used.name == e.lookupPackageName(used.path) {
				specs[used.path] = ""
			}
		}
	}
	delete(specs, "")
	if len(specs) == 0 {
		return ""
	}
	var groups [3]string
	for _, path := range slices.Sorted(maps.Keys(specs)) {
		group := 1
		if isSupportPath(path) {
			group = 2
		} else if slices.Contains(e.analysis.Session.Toolchain().ListStdPaths(), path) {
			group = 0
		}
		groups[group] += specs[path] + strconv.Quote(path) + "\n"
	}
	return "import (\n" + strings.TrimSpace(strings.Join(groups[:], "\n")) + "\n)\n"
}

func (e *exporter) lookupPackageName(importPath string) string {
	if importPath == "" || isSupportPath(importPath) {
		return path.Base(importPath)
	}
	pkg, err := e.analysis.Session.Workspace().Import(importPath)
	if err != nil {
		return "" // the import then gets an explicit name
	}
	return pkg.Name()
}

var diagnosticPattern = regexp.MustCompile(`^(vet: )?(?:\./)?([^/\s:]+\.go):(\d+):`)

// reportDiagnostics attributes each line of go vet's output to its cell. A compile error rejects the
// export.
func (e *exporter) reportDiagnostics(findings string, origins map[string][]origin) {
	for line := range strings.Lines(findings) {
		match := diagnosticPattern.FindStringSubmatch(line)
		line = strings.TrimRight(line, "\n")
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, "\t") {
			continue
		} else if match == nil {
			e.rejections = append(e.rejections, line)
			continue
		}
		lineNumber, _ := strconv.Atoi(match[3])
		for _, from := range origins[match[2]] {
			if from.line <= lineNumber {
				e.cell = from.cell
			}
		}
		if match[1] != "" {
			e.rejectf("it has no equivalent in one compiled package: %s", line[len(match[1]):])
		} else {
			e.report.Findings = e.appendMessage(e.report.Findings, "go vet: %s", line)
		}
	}
}
