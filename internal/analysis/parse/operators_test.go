package parse

import (
	"go/token"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOperandLimit(t *testing.T) {
	parseSums := func(operandCount int) error {
		sum := "x" + strings.Repeat(" + 2*x", operandCount-1)
		_, err := Parse(token.NewFileSet(), NewSource("x := 1\ny := "+sum+"\nz := "+sum))
		return err
	}
	assert.NoError(t, parseSums(MaxOperands))
	assert.ErrorContains(t, parseSums(MaxOperands+1), ":2:6: an expression has more than the limit of 10000 operands")
}
