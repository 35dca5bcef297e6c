package cellsyntax_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/cellsyntax"
)

func resolveWritefile(line string) (cellsyntax.Command, error) {
	var command cellsyntax.Command
	if strings.HasPrefix(line, "%%writefile") {
		command.Body = cellsyntax.TextBody
	}
	return command, nil
}

func TestFormat(t *testing.T) {
	for code, expected := range map[string]string{
		"":                                "",
		"  x:=1 // a\r\nlong:=2 // b\r\n": "x := 1    // a\nlong := 2 // b",
		"import  \"os\"\n\n\n// f is f.\nfunc f( ){\nos.Exit( 1 )\n}\nf( )": "import \"os\"\n\n// f is f.\nfunc f() {\n\tos.Exit(1)\n}\nf()",
		"%%testcell  (a)\nx:=1\n\n!ls  -l\n\n!run.sh -v\nx+1":               "%%testcell  (a)\nx := 1\n\n!ls  -l\n\n!run.sh -v\nx + 1",
		"s:=`a\n  %b\n`\nfunc(){ }( )":                                      "s := `a\n  %b\n`\nfunc() {}()",
		"x+1 ; // hidden":                                                   "x + 1; // hidden",
		"package main\nfunc main( ){ }":                                     "package main\n\nfunc main() {}",
		"// only a comment":                                                 "// only a comment",
		"func f(){}\n// end":                                                "func f() {}\n// end",
		"%%writefile a.txt\nx:=1":                                           "%%writefile a.txt\nx:=1",
	} {
		actual, err := cellsyntax.Format(code, resolveWritefile)
		require.NoError(t, err, code)
		assert.Equal(t, expected, actual)
	}
	_, err := cellsyntax.Format("%time\nx := 1\ny := )", resolveWritefile)
	assert.ErrorContains(t, err, ":3:")
}
