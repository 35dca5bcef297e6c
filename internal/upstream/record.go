package upstream

import (
	"regexp"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/graph"
	"gotestcell/internal/history"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/shell"
	"gotestcell/magic"
)

var (
	identifierPattern = regexp.MustCompile(`[\pL_][\pL\pN_]*`)
	doctestPattern    = regexp.MustCompile(`(?m)^[\s/*]*(>>>|\.\.\.) .*`)
	stringPattern     = regexp.MustCompile("\"[^\"\n]*\"|`[^`]*`")
)

// recordCell appends cell, which was just checked, to the log.
func (a *Analysis) recordCell(cell *nbexec.CheckedCell) *history.Execution {
	execution := a.Log.Begin(cell.ID, cell.Source, cell.Position)
	execution.IsUnchecked = cell.Err != nil
	execution.ChangesProcess = cell.Reset
	for _, def := range cell.Removed {
		a.Log.AddRemoval(execution, def)
	}
	for _, step := range cell.Steps {
		execution.ChangesProcess = execution.ChangesProcess || len(step.Godebug) > 0
		if step.Go != nil {
			a.recordSegment(execution, cell, step)
		}
	}
	for _, command := range cell.ListCommands() {
		a.recordCommand(execution, cell, command)
	}
	a.recordImportReferences(execution, cell)

	for _, doctest := range doctestPattern.FindAllString(cell.Source, -1) {
		a.recordUncheckedText(execution, cell, doctest)
	}
	a.recordUncheckedText(execution, cell, cell.TestFile)
	for _, literal := range stringPattern.FindAllString(cell.TestFile, -1) {
		execution.Literals = append(execution.Literals, literal[1:len(literal)-1])
	}
	if cell.Err != nil {
		for _, def := range a.recordUncheckedText(execution, cell, cell.Source) {
			if cell.IsPersistent() {
				a.Log.AddUnknownWrite(execution, def)
			}
		}
	}
	a.Log.Commit(execution, cell.After, history.Evidence{})
	a.Log.End(execution)
	return execution
}

func (a *Analysis) recordSegment(execution *history.Execution, cell *nbexec.CheckedCell, step shell.CheckedStep) {
	persistence := history.Persistent
	if !cell.IsPersistent() {
		persistence = history.RolledBack
	} else if cell.Testcell != nil && !cell.Testcell.Shared {
		persistence = history.OutputsOnly
	}
	a.Log.AddSegment(execution, step.Go, step.Effects, persistence)
	a.Log.AddReferences(execution, slices.Concat(step.Go.Deps, step.Go.Declared, step.Effects.Funcs))
	// The cell's tests, and the users of an exported package, call the functions that it declares.
	a.Log.AddCalls(execution, a.effects.AnalyzeFuncs(step.Go.Namespace, step.Go.Declared))
	execution.ChangesProcess = execution.ChangesProcess || len(step.Go.Syntax.ListSideEffectImports()) > 0
	for _, spec := range step.Go.Syntax.Imports {
		execution.Literals = append(execution.Literals, spec.Path.Value)
	}
}

func (a *Analysis) recordCommand(execution *history.Execution, cell *nbexec.CheckedCell, command cellsyntax.Command) {
	row := magic.Lookup(command.Name)
	if row.Reads&magic.Names != 0 {
		a.recordUncheckedText(execution, cell, command.Args)
	}
	if row.Writes&magic.ProcessState != 0 && command.Args != "" {
		execution.ChangesProcess = true
	}
	var literals []string
	if command.GoPrefix == nil {
		literals = append(literals, command.Args)
	}
	if row.ListPaths != nil && command.Body == cellsyntax.TextBody {
		literals = append(literals, command.BodyText())
	}
	execution.Literals = append(execution.Literals, literals...)
	if row.Writes&magic.Files != 0 {
		execution.AddOutputNames(history.OutputNames{Literals: literals})
	}
}

// recordImportReferences adds the imports of earlier cells that an identifier in cell may resolve to.
func (a *Analysis) recordImportReferences(execution *history.Execution, cell *nbexec.CheckedCell) {
	imports := map[*check.Def]bool{}
	for _, identifier := range identifierPattern.FindAllString(cell.Source, -1) {
		// The key ?rand holds the package that the ambiguous name rand last resolved to.
		for _, def := range []*check.Def{cell.Before.Lookup(identifier), cell.Before.Lookup("?" + identifier)} {
			if def != nil && def.Kind == check.Import && !imports[def] {
				imports[def] = true
				a.Log.AddReferences(execution, []*check.Def{def})
			}
		}
	}
}

// recordUncheckedText records that text may use every definition that one of its identifiers
// names. It returns the variables that text may thereby access.
func (a *Analysis) recordUncheckedText(execution *history.Execution, cell *nbexec.CheckedCell, text string) []*check.Def {
	var named []*check.Def
	var directEffects effects.Effects
	containsCode := false
	for _, identifier := range identifierPattern.FindAllString(text, -1) {
		def := cell.Inside.Lookup(identifier)
		if def == nil || (def.Object == nil && def.Kind != check.Import) {
			continue
		}
		named = append(named, def)
		switch def.Kind {
		case check.Var:
			directEffects.Uses = append(directEffects.Uses, effects.Use{Var: def})
			containsCode = containsCode || effects.MayContainCallable(def.Object.Type())
		case check.Import:
			a.Log.AddExternalRead(execution, history.Resource{Kind: history.PackageState, Name: def.Path}, history.Referenced)
		}
	}
	if len(named) == 0 {
		return nil
	}
	a.Log.AddReferences(execution, named)
	allEffects := []effects.Effects{directEffects, a.effects.AnalyzeFuncs(cell.Inside, graph.Reach(named, (*check.Def).Dependencies))}
	if containsCode {
		allEffects = append(allEffects, a.effects.AnalyzeStoredCode(cell.Inside))
	}
	var variables []*check.Def
	for _, codeEffects := range allEffects {
		a.Log.AddCalls(execution, codeEffects)
		for _, use := range codeEffects.Uses {
			variables = append(variables, use.Var)
		}
	}
	return variables
}
