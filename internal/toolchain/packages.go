package toolchain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// compiledPackage is a package that has been built.
type compiledPackage struct {
	Name    string
	Dir     string
	Archive string   // its base name is a hash of its content
	Imports []string `json:",omitempty"`
	Std     bool     `json:",omitempty"`
	Cgo     bool     `json:",omitempty"`
	Module  string   `json:",omitempty"` // path@version, for a package that cannot be edited

	goVersion string        // the go directive of its module
	sources   *sourceFiles  // nil unless the package is editable
	local     *localVersion // nil if the go command compiled the package
}

func (p *compiledPackage) getModulePath() string {
	path, _, _ := strings.Cut(p.Module, "@")
	return path
}

// listedPackage is a package as `go list` describes it.
type listedPackage struct {
	ImportPath, Name, Dir, Export                                         string
	Standard                                                              bool
	Imports, GoFiles, CgoFiles, SysoFiles, EmbedPatterns, CompiledGoFiles []string
	Module                                                                *struct {
		Path, Version, Dir, GoVersion string
		Replace                       *struct{ Path, Version string }
	}
	Error *struct{ Pos, Err string }
}

// getModuleVersion returns path@version of the module that provides the package, or "" for a local
// directory.
func (p listedPackage) getModuleVersion() string {
	if m := p.Module; m != nil && m.Replace != nil {
		if _, original, isCopy := strings.Cut(filepath.ToSlash(m.Replace.Path), "/"+portableDir+"/"); isCopy {
			return original
		}
	}
	switch m := p.Module; {
	case m == nil || m.Version == "" || (m.Replace != nil && m.Replace.Version == ""):
		return ""
	case m.Replace != nil:
		return m.Replace.Path + "@" + m.Replace.Version
	default:
		return m.Path + "@" + m.Version
	}
}

var missingModulePattern = regexp.MustCompile(`no required module provides package|is not in std|cannot find module providing package \S+: import lookup disabled|is replaced but not required`)

// isModuleMissing reports whether none of the required modules has the package.
func (p listedPackage) isModuleMissing() bool {
	return p.Error != nil && missingModulePattern.MatchString(p.Error.Err)
}

// joinPackageErrors joins the packages' errors.
func joinPackageErrors(listedPackages []listedPackage) error {
	var found []error
	for _, p := range listedPackages {
		if p.Error != nil {
			text := strings.TrimSpace(strings.TrimPrefix(p.Error.Err, "# "+p.ImportPath+"\n"))
			found = append(found, fmt.Errorf("package %s: %s", p.ImportPath, strings.TrimPrefix(p.Error.Pos+": "+text, ": ")))
		}
	}
	return errors.Join(found...)
}

// listPackages describes packages and all that they import, dependencies first.
func (l *library) listPackages(ctx context.Context, c command, args ...string) ([]listedPackage, error) {
	args = append([]string{"list", "-e", "-deps", "-json=ImportPath,Name,Dir,Export,Standard,Imports,GoFiles,CgoFiles,SysoFiles,EmbedPatterns,CompiledGoFiles,Module,Error"}, args...)
	out, err := c.run(ctx, l.tools.getGoPath(), args...)
	if err != nil {
		return nil, err
	}
	var listedPackages []listedPackage
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		listedPackages = append(listedPackages, p)
	}
	return listedPackages, nil
}

// selectDependencies returns the packages at paths and their transitive imports, of those that listPackages
// has returned.
func selectDependencies(listedPackages []listedPackage, paths []string) []listedPackage {
	imports := packageSet{}
	for _, p := range listedPackages {
		imports[p.ImportPath] = &compiledPackage{Imports: p.listImports()}
	}
	closure := imports.computeClosure(paths...)
	return slices.DeleteFunc(slices.Clone(listedPackages), func(p listedPackage) bool { return closure[p.ImportPath] == nil })
}

// listImports returns the packages that the archive of p imports.
func (p listedPackage) listImports() []string {
	imports := slices.DeleteFunc(slices.Clone(p.Imports), func(path string) bool { return path == "C" || path == "unsafe" })
	if p.hasCCode() && p.ImportPath != "runtime/cgo" {
		imports = append(imports, "runtime/cgo", "syscall") // as cgo's generated code does
	}
	return imports
}

func (p listedPackage) hasCCode() bool { return len(p.CgoFiles)+len(p.SysoFiles) > 0 }

// storeArchive links or copies the package's archive into dir, because Go's build cache may be cleaned
// at any time.
func (p listedPackage) storeArchive(dir string) (*compiledPackage, error) {
	stored := &compiledPackage{
		Name: p.Name, Dir: p.Dir, Std: p.Standard, Cgo: p.hasCCode(), Module: p.getModuleVersion(),
		Archive: filepath.Join(dir, computeDigest(filepath.Base(p.Export))+".a"),
		Imports: p.listImports(),
	}
	if p.Module != nil {
		stored.goVersion = p.Module.GoVersion
	}
	return stored, linkOrCopy(p.Export, stored.Archive)
}

// packageSet holds packages by import path.
type packageSet map[string]*compiledPackage

// computeClosure returns the packages at paths and their transitive imports, omitting unknown ones.
func (s packageSet) computeClosure(paths ...string) packageSet {
	found := packageSet{}
	for queue := slices.Clone(paths); len(queue) > 0; queue = queue[1:] {
		if p := s[queue[0]]; p != nil && found[queue[0]] == nil {
			found[queue[0]] = p
			queue = append(queue, p.Imports...)
		}
	}
	return found
}

func (s packageSet) listPaths() []string { return slices.Sorted(maps.Keys(s)) }

// listArchives returns the archive files by import path.
func (s packageSet) listArchives() map[string]string {
	archives := make(map[string]string, len(s))
	for path, p := range s {
		archives[path] = p.Archive
	}
	return archives
}

// formatImportConfig returns the content of the -importcfg file of the compiler and the linker.
func (s packageSet) formatImportConfig() []byte {
	var text bytes.Buffer
	for path, p := range s {
		text.WriteString("packagefile " + path + "=" + p.Archive + "\n")
	}
	return text.Bytes()
}

// computeHash returns a hash of the archives of the packages outside the standard library.
func (s packageSet) computeHash() string {
	var parts []string
	for _, path := range s.listPaths() {
		if p := s[path]; !p.Std {
			parts = append(parts, path, filepath.Base(p.Archive))
		}
	}
	return computeDigest(parts...)
}
