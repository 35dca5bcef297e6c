package interop

// DisplayName is gophernotes' predeclared function. Where a notebook does not declare that name, it
// denotes the function in package display.
const DisplayName = "Display"

// IsDisplayImport reports whether path is one under which gophernotes provides its display package.
func IsDisplayImport(path string) bool {
	return path == "display" || path == "github.com/gopherdata/gophernotes"
}
