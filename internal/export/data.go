package export

import (
	"go/ast"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/shell"
	"gotestcell/internal/upstream"
	"gotestcell/magic"
)

// maxDataSize is the maximum number of bytes that are copied for one file name or pattern.
const maxDataSize = 256 << 20

// collectDataFiles returns the files in the notebook's directory that its code names, by their path in
// the module.
func (e *exporter) collectDataFiles(code map[string][]byte) map[string][]byte {
	data := map[string][]byte{}
	for _, e.cell = range e.cells {
		var names []string
		visit := func(typed *check.TypedSyntax, root ast.Node) { names = append(names, findFileNames(typed, root)...) }
		e.cell.VisitCode(true, visit)
		for _, a := range e.testCode {
			if a.cell == e.cell {
				plan := &shell.CheckedPlan{Steps: []shell.CheckedStep{{Go: a.code}}}
				(&upstream.RecordedCell{CheckedCell: &nbexec.CheckedCell{CheckedPlan: plan}}).VisitCode(true, visit)
			}
		}
		for _, segment := range e.cell.Steps {
			if segment.Go != nil {
				for _, decl := range segment.Go.Syntax.Decls {
					visit(&segment.Go.TypedSyntax, decl)
				}
			}
		}
		for _, command := range e.cell.ListCommands() {
			if listPaths := magic.Lookup(command.Name).ListPaths; listPaths != nil {
				names = append(names, listPaths(command)...)
			}
		}
		for line := range strings.Lines(e.cell.Source) {
			if name, ok := strings.CutPrefix(strings.TrimSpace(line), "//testcell:input "); ok {
				names = append(names, strings.Trim(name, ` "`))
			}
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			for _, dir := range e.cell.Dirs {
				e.addData(data, dir, name)
			}
		}
	}
	for _, test := range e.tests {
		e.cell = test.cell
		e.addSeedCorpus(data, test.preferredName, test.name)
	}
	for name := range code {
		delete(data, name)
	}
	return data
}

// addSeedCorpus adds the saved inputs of the test testName, if it has any, to data under exportedName.
func (e *exporter) addSeedCorpus(data map[string][]byte, testName, exportedName string) {
	const corpusDir = "testdata/fuzz/"
	seeds := map[string][]byte{}
	e.addData(seeds, e.cells[0].Dirs[0], corpusDir+testName)
	for name, content := range seeds {
		data[corpusDir+exportedName+strings.TrimPrefix(name, corpusDir+testName)] = content
	}
}

// findFileNames returns the string constants in root, except the names of files that it only creates.
func findFileNames(typed *check.TypedSyntax, root ast.Node) []string {
	names := history.FindStrings(typed, root)
	for node := range ast.Preorder(root) {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			continue
		}
		if fn, ok := check.FindCallee(typed.Info, call).(*types.Func); ok && libmodel.Lookup(fn).Has(libmodel.CreatesPath) {
			for _, created := range history.FindStrings(typed, call.Args[0]) {
				index := slices.Index(names, created)
				names = slices.Delete(names, index, index+1)
			}
		}
	}
	return names
}

// addData adds to data the files that name, a path or a pattern relative to dir, matches.
func (e *exporter) addData(data map[string][]byte, dir, name string) {
	// Any string may happen to match a file or directory, so skip those of only separators and
	// wildcards.
	if filepath.IsAbs(name) || strings.Trim(name, `./\*?`) == "" || len(name) > 1000 || strings.Contains(name, "[") {
		return
	}
	notebookDir := e.cells[0].Dirs[0]
	relative, err := filepath.Rel(notebookDir, filepath.Join(dir, name))
	if err != nil {
		return
	}
	if !filepath.IsLocal(relative) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			e.warnf("%s is outside the notebook's directory, so it is not copied", name)
		}
		return
	}
	dirFS := os.DirFS(notebookDir)
	matches, _ := fs.Glob(dirFS, filepath.ToSlash(relative)) // a bad pattern names no file
	remainingBytes := int64(maxDataSize)
	for _, match := range matches {
		err := fs.WalkDir(dirFS, match, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			hidden := strings.HasPrefix(entry.Name(), ".") && path != filepath.ToSlash(relative)
			if entry.IsDir() && (hidden || filepath.Join(notebookDir, path) == e.options.Out) {
				return fs.SkipDir
			}
			info, err := fs.Stat(dirFS, path)
			// Go files would become part of the module.
			if err != nil || hidden || !info.Mode().IsRegular() || slices.Contains([]string{".go", ".mod", ".sum", ".work"}, filepath.Ext(path)) {
				return err
			}
			remainingBytes -= info.Size()
			if remainingBytes < 0 {
				e.warnf("%s has more than %d MiB, so not all of it is copied", name, maxDataSize>>20)
				return fs.SkipAll
			}
			data[path], err = fs.ReadFile(dirFS, path)
			return err
		})
		if err != nil {
			e.rejectf("cannot copy its data: %v", err)
		}
	}
}
