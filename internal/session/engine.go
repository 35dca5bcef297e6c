package session

import (
	"cmp"
	"fmt"
)

// EngineChoice is the setting that selects the engine.
type EngineChoice string

// The values of the engine setting.
const (
	// Auto interprets the cells on yaegi's allow-list, and compiles the others.
	Auto    EngineChoice = "auto"
	Yaegi   EngineChoice = "yaegi"
	Compile EngineChoice = "compile"
)

// ParseEngine parses an engine setting. The empty string means Auto.
func ParseEngine(name string) (EngineChoice, error) {
	choice := cmp.Or(EngineChoice(name), Auto)
	if choice != Auto && choice != Yaegi && choice != Compile {
		return "", fmt.Errorf("unknown engine %q: expected auto, yaegi or compile", name)
	}
	return choice, nil
}

// Engine identifies the engine that ran a cell.
type Engine struct {
	Interpreted bool
	// Reason explains why the cell was compiled.
	Reason string
}

func (e Engine) String() string {
	if e.Interpreted {
		return "yaegi"
	}
	if e.Reason == "" {
		return "no cell has run yet"
	}
	return "compiled: " + e.Reason
}

// LastEngine returns the engine of the last cell that was executed.
func (s *Session) LastEngine() Engine { return s.lastEngine }

func (s *Session) canCompile() bool {
	return s.options.Engine != Yaegi && s.options.Toolchain.CanCompile() == nil
}

// requireCompiler returns an error that names the missing tool, if cells cannot be compiled.
func (s *Session) requireCompiler() error {
	missing := s.options.Toolchain.CanCompile()
	if missing == nil {
		return nil
	}
	return s.NewError("cannot compile", missing.Error()+". This cell needs the compiler ("+s.lastEngine.Reason+
		"). Install what is missing, or let yaegi run every cell (results may differ from compiled Go) with GOTESTCELL_ENGINE=yaegi or --engine yaegi.")
}
