package export

import (
	"embed"
	"go/format"
	"go/types"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/worker/procstate/settings"
	"gotestcell/testrunner/doctext"
)

// supportFiles holds the packages that are copied into the internal directory of an exported module.
//
//go:embed support
var supportFiles embed.FS

const (
	supportPath  = "gotestcell/internal/export/support/"
	renderPath   = "gotestcell/internal/worker/render"
	doctextPath  = "gotestcell/testrunner/doctext"
	settingsPath = "gotestcell/internal/worker/procstate/settings"
)

// useNotebookSupport adds file of the support package notebook to the module, and returns the
// qualified name.
func (e *exporter) useNotebookSupport(file, name string) string {
	e.usedSupportFiles["notebook/doc.go"] = true
	e.usedSupportFiles["notebook/"+file] = true
	pkg := e.importPackage(supportPath+"notebook", "notebook")
	e.lookupPlaceholder(pkg).mayBeShadowed = true
	return pkg + "." + name
}

// useReplaySupport is like useNotebookSupport, for package replay.
func (e *exporter) useReplaySupport(file, name string) string {
	for _, requiredFile := range []string{"notebook/doc.go", "notebook/position.go", "notebook/process.go", "notebook/save.go", "notebook/system.go", "replay/replay.go", "replay/" + file} {
		e.usedSupportFiles[requiredFile] = true
	}
	return e.importPackage(supportPath+"replay", "replay") + "." + name
}

// gophernotesFile is the file of package display that an exported module gets unchanged.
const gophernotesFile = "gophernotes.go"

// useDisplaySupport adds the files that declare member to the module, if it belongs to package display.
func (e *exporter) useDisplaySupport(member types.Object) {
	if member == nil || member.Pkg() == nil || member.Pkg().Path() != check.DisplayPath {
		return
	}
	e.usedSupportFiles["display/display.go"] = true
	if filepath.Base(e.analysis.Session.Workspace().FileSet().Position(member.Pos()).Filename) == gophernotesFile {
		e.usesGophernotesNames = true
	}
}

// relocateImports rewrites the import paths of gotestcell's packages in text to paths within module.
func relocateImports(module, text string) string {
	importPrefix := `"` + module + "/internal/"
	return strings.NewReplacer(`"`+supportPath, importPrefix, strconv.Quote(check.DisplayPath), importPrefix+`display"`, strconv.Quote(renderPath), importPrefix+`render"`,
		strconv.Quote(doctextPath), importPrefix+`doctext"`, strconv.Quote(settingsPath), importPrefix+`settings"`).Replace(text)
}

// addSupportFiles adds the support files that the code uses to files.
func (e *exporter) addSupportFiles(module string, files map[string][]byte) error {
	renders := false
	for _, name := range slices.Sorted(maps.Keys(e.usedSupportFiles)) {
		text, err := supportFiles.ReadFile("support/" + name)
		if err != nil {
			return err
		}
		if files["internal/"+name], err = format.Source([]byte(relocateImports(module, string(text)))); err != nil {
			return err
		}
		renders = renders || strings.Contains(string(text), renderPath)
		if strings.Contains(string(text), doctextPath) {
			files["internal/doctext/doctext.go"] = doctext.Source
		}
		if strings.Contains(string(text), settingsPath) {
			files["internal/settings/settings.go"] = settings.Source
		}
	}
	if !renders {
		return nil
	}
	if e.usesGophernotesNames {
		text, err := os.ReadFile(filepath.Join(e.analysis.Session.Workspace().SourceDir(check.DisplayPath), gophernotesFile))
		if err != nil {
			return err
		}
		files[path.Join("internal/display", gophernotesFile)] = text
	}
	// Results and doctests are formatted by the kernel's renderer. Exported names have no suffixes to
	// strip.
	suffixStripper := strings.NewReplacer("\n\n\t\"gotestcell/internal/symbol\"", "",
		"symbol.Strip(t.String())", "t.String()", "symbol.Strip(field.Name)", "field.Name", "text, tables and images", "text and tables")
	names := []string{"text.go", "value.go", "scalar.go", "table.go", "tablesource.go", "tableresult.go", "tableview.go", "column.go", "summary.go", "passive.go", "typename.go"}
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(e.analysis.Session.Workspace().SourceDir(renderPath), name))
		if err != nil {
			return err
		}
		files[path.Join("internal/render", name)] = []byte(suffixStripper.Replace(string(text)))
	}
	text, err := supportFiles.ReadFile("support/render/packages.go")
	files["internal/render/packages.go"] = text
	return err
}
