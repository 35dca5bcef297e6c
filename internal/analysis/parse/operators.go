package parse

import (
	"fmt"
	"go/ast"
	"go/scanner"
)

// MaxOperands is the limit on the length of a chain of binary operators, such as a sum. Go's type checker
// and compiler take quadratic time on one.
const MaxOperands = 10_000

// checkOperandCount returns an error if file has a chain of more than MaxOperands operands.
func (f *File) checkOperandCount(file *ast.File) error {
	if len(f.Source.Code) <= 2*MaxOperands {
		return nil
	}
	// A chain is left-deep, so a preorder traversal visits its operators consecutively.
	var previous *ast.BinaryExpr
	operandCount := 0
	for node := range ast.Preorder(file) {
		binary, isBinary := node.(*ast.BinaryExpr)
		if !isBinary {
			continue
		}
		if previous == nil || previous.X != binary {
			operandCount = 1
		}
		previous = binary
		operandCount++
		if operandCount > MaxOperands {
			message := fmt.Sprintf("an expression has more than the limit of %d operands; split it into several statements", MaxOperands)
			return scanner.ErrorList{{Pos: f.Position(binary.Pos()), Msg: message}}
		}
	}
	return nil
}
