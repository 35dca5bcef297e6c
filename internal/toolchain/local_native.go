package toolchain

import (
	"bytes"
	"context"
	"fmt"
	"go/build"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
	"gotestcell/internal/toolchain/linker"
)

// The go command runs cgo and the C compiler for a local package, under its import path. Each version is then
// compiled from the generated Go files, and its archive gets the C objects. Go assembly is assembled for
// each version, because its symbols have the version's path.

// cgoOutput is what the go command has generated for a package with C code.
type cgoOutput struct {
	goFiles []string // the paths of all the files to compile
	objects []linker.Member
}

// hasCCode reports whether the package needs the system linker.
func hasCCode(listing *build.Package) bool { return len(listing.CgoFiles)+len(listing.SysoFiles) > 0 }

// listImports returns the imports of the package, including those of cgo's generated code.
func listImports(listing *build.Package) []string {
	if len(listing.CgoFiles) == 0 {
		return listing.Imports
	}
	imports := slices.DeleteFunc(slices.Clone(listing.Imports), func(path string) bool { return path == "C" })
	return append(imports, "runtime/cgo", "syscall")
}

// compileCCode runs the go command on the package at path.
func (w *Workspace) compileCCode(ctx context.Context, path string, progress io.Writer) (*cgoOutput, error) {
	m, err := w.loadModuleConfig()
	if err != nil {
		return nil, err
	}
	f, err := w.newFetcher(ctx, m, progress)
	if err != nil {
		return nil, err
	}
	defer f.release()
	c, _, err := f.locatePackages(ctx, []string{path})
	if err != nil {
		return nil, err
	}
	listedPackages, err := f.exportPackages(ctx, c, []string{path}, progress, "-compiled", path)
	if err != nil {
		return nil, err
	}
	if err := joinPackageErrors(listedPackages); err != nil {
		return nil, err
	}
	listed := listedPackages[len(listedPackages)-1]
	archive, err := os.ReadFile(listed.Export)
	if err != nil {
		return nil, err
	}
	output := &cgoOutput{}
	for _, name := range listed.CompiledGoFiles {
		if !filepath.IsAbs(name) {
			name = filepath.Join(listed.Dir, name)
		}
		output.goFiles = append(output.goFiles, name)
	}
	output.objects, err = linker.ExtractCObjects(archive)
	return output, err
}

// cgoWrapper matches the name of a C function that cgo generates, up to the hash that identifies its package.
var cgoWrapper = regexp.MustCompile(`_cgo(?:exp)?_([0-9a-f]{12})_`)

// renameWrappers returns texts and the objects of o, with wrapper names that are unique to the version at
// path. cgo's hash omits the C files, so a version could otherwise call the wrappers of an earlier one.
func (o *cgoOutput) renameWrappers(path string, texts []string) ([]string, []linker.Member) {
	match := cgoWrapper.FindStringSubmatch(strings.Join(texts, ""))
	if match == nil {
		return texts, o.objects
	}
	oldHash := match[1]
	newHash := symbol.Hash(path)
	var renamedTexts []string
	for _, text := range texts {
		renamedTexts = append(renamedTexts, strings.ReplaceAll(text, oldHash, newHash))
	}
	var objects []linker.Member
	for _, object := range o.objects {
		objects = append(objects, linker.Member{Name: object.Name, Data: bytes.ReplaceAll(object.Data, []byte(oldHash), []byte(newHash))})
	}
	return renamedTexts, objects
}

const (
	assemblyHeader = "go_asm.h"
	symbolABIsName = "symabis"
)

// listGoAssembly returns the names of the files for Go's assembler. In a package with cgo, those are for the C compiler.
func listGoAssembly(listing *build.Package) []string {
	if len(listing.CgoFiles) > 0 {
		return nil
	}
	return listing.SFiles
}

// unexportedReference matches a reference in assembly to an unexported member of its own package.
var unexportedReference = regexp.MustCompile(`(^|[^\w])·[a-z_]\w*|\bconst_[a-z_]\w*`)

// writeAssembly copies the assembly of job into the directory of j, with the names that %package gives to the
// members of pkg. It returns the compiler's flags for that code.
func (j buildJob) writeAssembly(ctx context.Context, job localJob, pkg *types.Package) (flags []string, err error) {
	names := listGoAssembly(job.listing)
	if len(names) == 0 {
		return nil, nil
	}
	for _, name := range slices.Concat(names, job.listing.HFiles) {
		data, err := os.ReadFile(filepath.Join(job.dir, name))
		if err != nil {
			return nil, err
		}
		text := unexportedReference.ReplaceAllStringFunc(string(data), func(reference string) string {
			_, member, isSymbol := strings.Cut(reference, "·")
			if !isSymbol {
				member = strings.TrimPrefix(reference, "const_")
			}
			if !job.exportsAll || pkg.Scope().Lookup(member) == nil {
				return reference
			}
			return strings.TrimSuffix(reference, member) + symbol.ExportPrefix + member
		})
		if err := j.writeFile(name, fmt.Appendf(nil, "#line 1 %q\n%s", filepath.Join(job.dir, name), text)); err != nil {
			return nil, err
		}
	}
	if err := j.writeFile(assemblyHeader, nil); err != nil {
		return nil, err
	}
	err = j.runAssembler(ctx, job, append([]string{"-gensymabis", "-o", symbolABIsName}, names...)...)
	return []string{"-symabis", symbolABIsName, "-asmhdr", assemblyHeader}, err
}

// assembleObjects returns the objects of the files that writeAssembly wrote. The compiler must have run.
func (j buildJob) assembleObjects(ctx context.Context, job localJob) (objects []linker.Member, err error) {
	for index, name := range listGoAssembly(job.listing) {
		object := linker.Member{Name: fmt.Sprintf("asm%d.o", index)}
		if err := j.runAssembler(ctx, job, "-o", object.Name, name); err != nil {
			return nil, err
		}
		if object.Data, err = os.ReadFile(j.getPath(object.Name)); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func (j buildJob) runAssembler(ctx context.Context, job localJob, args ...string) error {
	flags := []string{
		"-p", job.path, "-dynlink", "-trimpath", j.dir, "-I", j.dir, "-I", job.dir, "-I", filepath.Join(j.lib.tools.GOROOT, "pkg", "include"),
		"-D", "GOOS_" + runtime.GOOS, "-D", "GOARCH_" + runtime.GOARCH,
	}
	if runtime.GOARCH == "amd64" {
		flags = append(flags, "-D", "GOAMD64_"+j.index.Settings["GOAMD64"])
	}
	return j.runSourceTool(ctx, j.lib.tools.getToolPath("asm"), append(flags, args...)...)
}
