package export

import (
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/nbexec"
)

// targetPackage is the package that ExportInto adds to. go list sets its exported fields.
type targetPackage struct {
	ImportPath, Name               string
	GoFiles, CgoFiles, TestGoFiles []string

	// manifestPath is the record of the files that an earlier export with this file name wrote. It is
	// outside the package, in the notebook's store.
	manifestPath string
	// exportedFiles are the Go files that the export replaces.
	exportedFiles []string
	// declarations holds the package-level declarations of the other files, by name. A method's is T.m.
	declarations map[string]targetDeclaration
}

type targetDeclaration struct {
	position string
	// tokens is the result of formatTokens for its source.
	tokens     string
	isTestOnly bool
}

// loadTargetPackage reads the package in the output directory, without the files that start with stem.
func (x *extractor) loadTargetPackage(ctx context.Context, stem string) (*targetPackage, error) {
	dir := x.options.Out
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, RejectionError{dir + " is not a directory; --into needs an existing package, and -o writes a new module"}
	}
	listing, diagnostics, err := x.analysis.Session.Workspace().RunGoCommand(ctx, dir, "list", "-find", "-json=ImportPath,Name,GoFiles,CgoFiles,TestGoFiles")
	if err != nil {
		return nil, err
	}
	if diagnostics != "" {
		return nil, RejectionError{dir + " is not a package of a module: " + diagnostics}
	}
	target := &targetPackage{declarations: map[string]targetDeclaration{}}
	if err := json.Unmarshal(listing, target); err != nil {
		return nil, fmt.Errorf("decoding the output of go list: %w", err)
	}
	key := hashData([]byte(filepath.Base(x.file.Path) + "\n" + target.ImportPath + "\n" + stem))
	target.manifestPath = filepath.Join(filepath.Dir(x.file.Path), fingerprint.StoreDirectory, "export-"+key[:16]+".json")
	for _, name := range slices.Concat(target.GoFiles, target.CgoFiles, target.TestGoFiles) {
		if name == stem+".go" || name == stem+"_test.go" {
			target.exportedFiles = append(target.exportedFiles, name)
		} else if err := target.addFile(filepath.Join(dir, name)); err != nil {
			return nil, RejectionError{err.Error()}
		}
	}
	return target, x.checkReplaceable(target)
}

// checkReplaceable rejects target.exportedFiles unless they are as an earlier export wrote them.
func (x *extractor) checkReplaceable(target *targetPackage) error {
	var hashes map[string]string
	if manifest, err := os.ReadFile(target.manifestPath); err == nil {
		_ = json.Unmarshal(manifest, &hashes) // writeFiles reports a corrupt manifest
	}
	for _, name := range target.exportedFiles {
		text, err := os.ReadFile(filepath.Join(x.options.Out, name))
		if err != nil {
			return err
		}
		if hashData(text) != hashes[name] {
			x.reportConflict(name, hashes[name])
		}
	}
	if x.rejections != nil {
		return x.rejections
	}
	return nil
}

func (p *targetPackage) addFile(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fileSet := token.NewFileSet()
	file, err := parser.ParseFile(fileSet, path, text, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	add := func(name, keyword string, node ast.Node) {
		start := fileSet.Position(node.Pos())
		p.declarations[name] = targetDeclaration{
			position: fmt.Sprintf("%s:%d", filepath.Base(path), start.Line), isTestOnly: strings.HasSuffix(path, "_test.go"),
			tokens: formatTokens(keyword + " " + string(text[start.Offset:fileSet.Position(node.End()).Offset])),
		}
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			add(formatFuncName(decl), "", decl)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				for _, name := range parse.ListSpecNames(spec) {
					if decl.Tok == token.CONST { // iota depends on the whole group
						add(name, "", decl)
					} else {
						add(name, decl.Tok.String(), spec)
					}
				}
			}
		}
	}
	return nil
}

// formatFuncName returns the name of fn, as T.m for a method.
func formatFuncName(fn *ast.FuncDecl) string {
	if fn.Recv.NumFields() > 0 {
		for node := range ast.Preorder(fn.Recv.List[0].Type) {
			if receiver := asIdent(node); receiver != nil {
				return receiver.Name + "." + fn.Name.Name
			}
		}
	}
	return fn.Name.Name
}

// formatTokens returns source without comments, layout and semicolons.
func formatTokens(source string) string {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), []byte(source), nil, 0)
	var tokens strings.Builder
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if kind != token.SEMICOLON {
			fmt.Fprintln(&tokens, kind, literal)
		}
	}
	return tokens.String()
}

// isInTarget reports whether the package has a declaration that equals d, as after an export of other
// names that need d too.
func (x *extractor) isInTarget(d *declaration) bool {
	existing, exists := x.target.declarations[d.names[0]]
	code := placeholderPattern.ReplaceAllStringFunc(d.code, func(placeholder string) string { return x.lookupPlaceholder(placeholder).preferredName })
	return exists && existing.tokens == formatTokens(code) && (!existing.isTestOnly || !slices.Contains(x.code, d))
}

// listProblems returns the reasons why d cannot be added to the package with otherDeclarations.
func (x *extractor) listProblems(d *declaration, otherDeclarations []*declaration) []string {
	problems := slices.Clone(d.problems)
	for _, name := range d.names {
		if existing, exists := x.target.declarations[name]; exists && !x.isInTarget(d) {
			problems = append(problems, fmt.Sprintf("package %s already has a different %s, at %s; rename or remove one of them", x.target.Name, name, existing.position))
		}
		for _, other := range otherDeclarations {
			if other != d && slices.Contains(other.names, name) {
				problems = append(problems, fmt.Sprintf("%s is also declared by %s, and both are needed; rename one of them", name, nbexec.FormatCellName(other.cell.Cell)))
			}
		}
	}
	return problems
}
