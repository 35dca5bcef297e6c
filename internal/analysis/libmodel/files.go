package libmodel

import (
	"go/ast"
	"go/constant"
	"go/types"
	"os"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/wire"
)

// FileAccess is a set of operations on the file system.
type FileAccess uint8

// The three operations after WritesFiles imply it. They are set only where a row records that a
// call can perform them, so unknown code has WritesFiles alone.
const (
	ReadsFiles FileAccess = 1 << iota
	WritesFiles
	// TruncatesFiles discards or overwrites the contents of a file.
	TruncatesFiles
	// AppendsToFiles extends a file, so that a second run duplicates data.
	AppendsToFiles
	// RemovesFiles deletes or renames a file.
	RemovesFiles
)

func (a FileAccess) String() string {
	return formatBits(uint(a), "read", "write", "truncate", "append", "remove")
}

type fileRow struct {
	selector
	access FileAccess
	// pathParams are the indexes of the parameters that hold paths. A variadic parameter covers all of its arguments.
	pathParams []int
}

// fileRows are matched in order.
var fileRows = []fileRow{
	{selector{"os", "Open OpenRoot OpenInRoot DirFS ReadFile ReadDir Readlink Stat Lstat"}, ReadsFiles, []int{0}},
	{selector{"os", "Create WriteFile Truncate"}, WritesFiles | TruncatesFiles, []int{0}},
	{selector{"os", "OpenFile"}, ReadsFiles | WritesFiles | TruncatesFiles | AppendsToFiles, []int{0}},
	{selector{"os", "Mkdir MkdirAll MkdirTemp CreateTemp Chmod Chown Lchown Chtimes CopyFS"}, WritesFiles, []int{0}},
	{selector{"os", "Remove RemoveAll"}, WritesFiles | RemovesFiles, []int{0}},
	{selector{"os", "Rename"}, ReadsFiles | WritesFiles | RemovesFiles, []int{0, 1}},
	{selector{"os", "Link Symlink"}, ReadsFiles | WritesFiles, []int{0, 1}},
	{selector{"os", "Root.Open Root.OpenRoot Root.ReadFile Root.Readlink Root.Stat Root.Lstat"}, ReadsFiles, []int{0}},
	{selector{"os", "Root.Create Root.WriteFile"}, WritesFiles | TruncatesFiles, []int{0}},
	{selector{"os", "Root.OpenFile"}, ReadsFiles | WritesFiles | TruncatesFiles | AppendsToFiles, []int{0}},
	{selector{"os", "Root.Remove Root.RemoveAll"}, WritesFiles | RemovesFiles, []int{0}},
	{selector{"os", "Root.Rename"}, ReadsFiles | WritesFiles | RemovesFiles, []int{0, 1}},
	{selector{"os", "Root.Link Root.Symlink"}, ReadsFiles | WritesFiles, []int{0, 1}},
	{selector{"os", "Root.Mkdir* Root.Ch* Root.Lchown"}, WritesFiles, []int{0}},
	{selector{"os", "File.Truncate"}, WritesFiles | TruncatesFiles, nil},
	{selector{"os", "File.Chmod File.Chown"}, WritesFiles, nil},
	{selector{"io/ioutil", "ReadFile ReadDir"}, ReadsFiles, []int{0}},
	{selector{"io/ioutil", "WriteFile"}, WritesFiles | TruncatesFiles, []int{0}},
	{selector{"io/ioutil", "TempDir TempFile"}, WritesFiles, []int{0}},
	{selector{"io/fs", "ReadFile ReadDir ReadLink Stat Lstat Glob WalkDir"}, ReadsFiles, []int{1}},
	{selector{"io/fs", "*FS.*"}, ReadsFiles, []int{0}},
	{selector{"path/filepath", "Glob Walk WalkDir EvalSymlinks"}, ReadsFiles, []int{0}},
	{selector{"archive/zip", "OpenReader"}, ReadsFiles, []int{0}},
	{selector{"go/parser", "ParseFile ParseDir ParseExprFrom"}, ReadsFiles, []int{1}},
	{selector{"text/template html/template", "ParseFiles ParseGlob Template.ParseFiles Template.ParseGlob"}, ReadsFiles, []int{0}},
	{selector{"net/http", "ServeFile"}, ReadsFiles, []int{2}},
	{selector{"net/http", "FileServer* ServeFileFS Dir.Open *TLS Server.*TLS"}, ReadsFiles, nil},
	{selector{"os/exec", "Command"}, ReadsFiles | WritesFiles, []int{0, 1}},
	{selector{"os/exec", "CommandContext"}, ReadsFiles | WritesFiles, []int{1, 2}},
	{selector{"os/exec", "Cmd.Run Cmd.Start Cmd.Wait Cmd.*Output"}, ReadsFiles | WritesFiles, nil},
	{selector{"database/sql", "Open"}, ReadsFiles | WritesFiles, []int{1}},
	{selector{"database/sql", "*.Exec* *.Query* Tx.Commit DB.Close DB.Set* Conn.Raw"}, ReadsFiles | WritesFiles, nil},
}

// LookupFileAccess returns the file access of one call of a library function, and the arguments that
// hold the paths. If access is not zero and paths is empty, the call can access any file.
func LookupFileAccess(info *types.Info, call *ast.CallExpr) (access FileAccess, paths []ast.Expr) {
	fn, _ := check.FindCallee(info, call).(*types.Func)
	model := Lookup(fn)
	args := call.Args
	if selection := info.Selections[check.FindCalleeSelector(info, call.Fun)]; selection != nil && selection.Kind() == types.MethodExpr {
		args = args[1:]
	}
	for _, index := range model.pathParams {
		if index >= len(args) {
			break
		}
		paths = append(paths, args[index])
		if fn.Signature().Variadic() && index == fn.Signature().Params().Len()-1 {
			paths = append(paths, args[index+1:]...)
		}
	}
	if len(paths) > 0 && len(args) > 1 && fn.Name() == "OpenFile" && info.Types[args[1]].Value != nil {
		flags, _ := constant.Int64Val(constant.ToInt(info.Types[args[1]].Value))
		return decodeOpenFlags(int(flags)), paths
	}
	if isSelectQuery(info, fn, args) {
		return ReadsFiles, nil
	}
	return model.Files, paths
}

// isSelectQuery reports whether the call of fn with args runs one SQL statement whose constant text only reads.
func isSelectQuery(info *types.Info, fn *types.Func, args []ast.Expr) bool {
	if fn == nil || fn.Pkg() == nil || fn.Pkg().Path() != "database/sql" || !strings.HasPrefix(fn.Name(), "Query") {
		return false
	}
	index := slices.IndexFunc(slices.Collect(fn.Signature().Params().Variables()), func(param *types.Var) bool { return param.Name() == "query" })
	if index < 0 || index >= len(args) {
		return false
	}
	return wire.IsReadQuery(formatTemplate(info, args[index]))
}

// formatTemplate returns the text of the string expr, with "?" for each part that is not constant. The
// text of a call of fmt.Sprintf is its format.
func formatTemplate(info *types.Info, expr ast.Expr) string {
	if value := info.Types[expr].Value; value != nil {
		return constant.StringVal(value)
	}
	switch expr := ast.Unparen(expr).(type) {
	case *ast.BinaryExpr:
		return formatTemplate(info, expr.X) + formatTemplate(info, expr.Y)
	case *ast.CallExpr:
		if fn, _ := check.FindCallee(info, expr).(*types.Func); fn != nil && fn.FullName() == "fmt.Sprintf" {
			return formatTemplate(info, expr.Args[0])
		}
	}
	return "?"
}

// decodeOpenFlags returns the file access of os.OpenFile with flags.
func decodeOpenFlags(flags int) FileAccess {
	isWritable := flags&(os.O_WRONLY|os.O_RDWR) != 0
	var access FileAccess
	if flags&os.O_WRONLY == 0 {
		access = ReadsFiles
	}
	if isWritable || flags&(os.O_CREATE|os.O_TRUNC) != 0 {
		access |= WritesFiles
	}
	switch {
	case flags&os.O_EXCL != 0: // the call fails if the file exists
	case flags&os.O_TRUNC != 0:
		access |= TruncatesFiles
	case isWritable && flags&os.O_APPEND != 0:
		access |= AppendsToFiles
	case isWritable: // writes overwrite the contents from offset 0
		access |= TruncatesFiles
	}
	return access
}
