package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/scanner"
	"go/types"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gotestcell/internal/engine/cover"
	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/toolchain/linker"
)

// A localJob compiles one version of a local package.
type localJob struct {
	localPackage
	path      string // the path of the version
	key       string // a hash of the inputs
	listing   *build.Package
	sources   *sourceFiles
	importMap map[string]string // the path of the version that each import resolves to
	cgo       *cgoOutput        // nil without C code
}

// listGoFiles returns the paths of the files to compile.
func (job localJob) listGoFiles() (paths []string) {
	if job.cgo != nil {
		return job.cgo.goFiles
	}
	for _, name := range job.listing.GoFiles {
		paths = append(paths, filepath.Join(job.dir, name))
	}
	return paths
}

// localVersion records how a version of a local package was compiled.
type localVersion struct {
	job        localJob
	key        string
	exportsAll bool
	listing    *build.Package
	layouts    map[string]string // by type name; see computeLayouts
	texts      map[string]string // the compiled source, by file path
	coverFiles []cover.File      // nil without statement counters
}

const (
	byteOrderMark = "\uFEFF"
	// defaultGoVersion is the language version of a module without a go directive.
	defaultGoVersion = "1.16"
	maxTypeErrors    = 10
)

func (job localJob) getLanguageVersion() string {
	return version.Lang("go" + cmp.Or(job.goVersion, defaultGoVersion))
}

// importerFunc implements types.Importer.
type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// checkLocal parses and type-checks the package of job.
func (w *Workspace) checkLocal(job localJob, readFile func(path string) ([]byte, error)) (*instrument.Package, error) {
	pkg := &instrument.Package{FileSet: w.fileSet, ExportsAll: job.exportsAll, Probes: w.probes, Info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{},
		Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{}, Implicits: map[ast.Node]types.Object{},
	}}
	if len(job.listing.CgoFiles) > 0 {
		pkg.Probes = instrument.Probes{} // they would count generated code
	}
	var syntax []*ast.File
	for _, path := range job.listGoFiles() {
		data, err := readFile(path)
		if err != nil {
			return nil, err
		}
		file := instrument.File{Text: normalizeSource(data)}
		if file.Syntax, err = parser.ParseFile(pkg.FileSet, path, file.Text, parser.SkipObjectResolution); err != nil {
			return nil, formatSyntaxErrors(err)
		}
		pkg.Files = append(pkg.Files, file)
		syntax = append(syntax, file.Syntax)
	}
	var typeErrors []error
	config := types.Config{
		GoVersion: job.getLanguageVersion(), Sizes: types.SizesFor("gc", runtime.GOARCH),
		Importer: importerFunc(func(path string) (*types.Package, error) { return w.importVersion(cmp.Or(job.importMap[path], path)) }),
		Error:    func(err error) { typeErrors = append(typeErrors, err) },
	}
	pkg.Types, _ = config.Check(job.path, pkg.FileSet, syntax, pkg.Info) // config.Error receives every error
	return pkg, errors.Join(typeErrors[:min(len(typeErrors), maxTypeErrors)]...)
}

// formatSyntaxErrors returns the parser's error err in the compiler's format.
func formatSyntaxErrors(err error) error {
	list, ok := errors.AsType[scanner.ErrorList](err)
	if !ok {
		return err
	}
	return fmt.Errorf("%s: syntax error: %s", list[0].Pos, list[0].Msg)
}

// normalizeSource removes a byte-order mark, which is valid only at offset 0, and the carriage
// returns of CRLF, which make the end position of a raw string literal inexact.
func normalizeSource(data []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(data), byteOrderMark), "\r\n", "\n")
}

// compileLocal instruments and compiles the package of job, and stores its archive in the workspace's
// temporary directory.
func (w *Workspace) compileLocal(ctx context.Context, job localJob) (*compiledPackage, error) {
	pkg, err := w.checkLocal(job, os.ReadFile)
	if err != nil {
		return nil, err
	}
	v, err := w.takeSnapshot(ctx, nil)
	if err != nil {
		return nil, err
	}
	compiled := &compiledPackage{
		Name: pkg.Types.Name(), Dir: job.dir, Cgo: job.cgo != nil, sources: job.sources,
		Imports: append(slices.Sorted(maps.Values(job.importMap)), instrument.RuntimePath),
		local:   &localVersion{job: job, key: job.key, exportsAll: job.exportsAll, listing: job.listing, layouts: computeLayouts(pkg.Types, v.index), texts: map[string]string{}},
	}
	w.lastChecked.Store(&checkedVersion{version: compiled.local, pkg: pkg})
	if pkg.Probes.Cover {
		compiled.local.coverFiles = pkg.ListCoverFiles()
	}
	for i, path := range job.listGoFiles() {
		compiled.local.texts[path] = pkg.Files[i].Text
	}
	j := buildJob{snapshot: v, dependencies: v.packages.computeClosure(compiled.Imports...)}
	err = w.runBuildJob(j, func(j buildJob) error {
		// The next unit imports this version, so its compiler starts now, with a provisional path.
		compiled.Archive = j.dir + ".a"
		var spareStart sync.WaitGroup
		spareStart.Go(func() { j.replaceSpareCompiler(job.path, compiled) })
		archive, err := j.compilePackage(ctx, job, pkg)
		spareStart.Wait()
		if err != nil {
			return err
		}
		provisionalPath := compiled.Archive
		compiled.Archive = filepath.Join(filepath.Dir(j.dir), "packages", computeDigest(string(archive))+".a")
		return errors.Join(writeFile(compiled.Archive, archive, 0o600), linkOrCopy(compiled.Archive, provisionalPath))
	})
	return compiled, err
}

// replaceSpareCompiler makes the spare compiler one that can import compiled as the package at path.
func (j buildJob) replaceSpareCompiler(path string, compiled *compiledPackage) {
	j.packages = maps.Clone(j.packages)
	j.packages[path] = compiled
	j.Imports = []string{path}
	j.compilers.takeSpare(j) // it discards the current one, which lacks the package
	j.compilers.startSpare(j)
}

// compilePackage instruments and compiles pkg, the package of job, and returns the archive.
func (j buildJob) compilePackage(ctx context.Context, job localJob, pkg *instrument.Package) ([]byte, error) {
	texts := instrument.Rewrite(pkg)
	var cObjects []linker.Member
	if job.cgo != nil {
		texts, cObjects = job.cgo.renameWrappers(job.path, texts)
	}
	sourceSize := 0
	for _, text := range texts {
		sourceSize += len(text)
	}
	compiler, err := j.compilers.takePackageCompiler(j, sourceSize)
	if err != nil {
		return nil, err
	}
	defer j.compilers.discard(compiler) // it removes the directory
	j.dir = compiler.dir
	args, err := j.writeAssembly(ctx, job, pkg.Types)
	if err != nil {
		return nil, err
	}
	// Instrumented code calls generic functions. The type checker has enforced the module's own version.
	language := job.getLanguageVersion()
	if version.Compare(language, "go1.18") < 0 {
		language = "go1.18"
	}
	args = append(args, "-p", job.path, "-lang", language, "-embedcfg", "embedcfg")
	importConfig := j.dependencies.formatImportConfig()
	for from, to := range job.importMap {
		importConfig = fmt.Appendf(importConfig, "importmap %s=%s\n", from, to)
	}
	embedConfig, err := formatEmbedConfig(job.dir, job.listing.EmbedPatterns)
	err = errors.Join(err, j.writeFile("importcfg", importConfig), j.writeFile("embedcfg", embedConfig))
	for i, text := range texts {
		name := strconv.Itoa(i) + ".go"
		if job.cgo != nil && strings.Contains(text, "\n//go:cgo_") {
			name = "_cgo_" + name // the compiler accepts cgo's directives only in such a file
		}
		args = append(args, name)
		err = errors.Join(err, j.writeFile(name, []byte(text)))
	}
	if err != nil {
		return nil, err
	}
	archive, err := j.compilers.compilePackage(ctx, j, compiler, sourceSize, append(j.lib.listCompilerFlags(j.dir), args...))
	if err != nil {
		return nil, err
	}
	if archive, err = linker.PreparePackage(archive); err != nil {
		return nil, err
	}
	assemblyObjects, err := j.assembleObjects(ctx, job)
	return linker.AppendMembers(archive, append(assemblyObjects, cObjects...)), err
}

// formatEmbedConfig returns the content of the compiler's -embedcfg file.
func formatEmbedConfig(dir string, patterns []string) ([]byte, error) {
	matches := map[string][]string{}
	files := map[string]string{}
	for _, pattern := range patterns {
		matches[pattern] = listEmbeddedFiles(os.DirFS(dir), []string{pattern})
		if len(matches[pattern]) == 0 {
			return nil, fmt.Errorf("//go:embed pattern %s: no matching files found", pattern)
		}
		for _, name := range matches[pattern] {
			files[name] = filepath.Join(dir, name)
		}
	}
	return json.Marshal(map[string]any{"Patterns": matches, "Files": files})
}
