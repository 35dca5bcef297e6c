package check

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/graph"
	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/symbol"
)

func (r *checker) reportErrors(errs []types.Error) {
	for _, e := range errs {
		r.errorf(e.Pos, "%s", r.formatTypeError(e))
	}
}

func (r *checker) invalidateDef(def *Def, cause types.Error) {
	def.Err = &DefError{Cause: def.Name, Reason: r.formatRecheckError(cause)}
}

// formatRecheckError describes, without a subject, an error that a redefinition caused in earlier code.
func (r *checker) formatRecheckError(cause types.Error) string {
	return fmt.Sprintf("no longer compiles: %s: %s", r.ns.fset.Position(cause.Pos), r.formatTypeError(cause))
}

var (
	missingMethodPattern = lazyregexp.New(`\(type \*?(\pL[\pL\d_]*)(?:\[.*\])? has no field or method ([\pL\d_]+)`)
	identPattern         = lazyregexp.New(`[\pL_][\pL\d_]*`)
)

// formatTypeError returns the message of e, extended with context from the namespace.
func (r *checker) formatTypeError(e types.Error) string {
	message := symbol.Strip(e.Msg)
	if name, ok := strings.CutPrefix(message, "undefined: "); ok {
		name, _, _ = strings.Cut(name, " ") // go/types may add a suggestion
		return r.formatUndefinedError(strings.TrimPrefix(name, CellPath+"."), message)
	}
	if match := missingMethodPattern().FindStringSubmatch(message); match != nil {
		if receiver := r.ns.Lookup(match[1]); receiver != nil {
			if method := r.ns.Get(receiver.Key + "." + match[2]); method != nil && method.Err != nil {
				return method.FormatError()
			}
		}
	}
	return message + r.formatOutdatedTypeNotes(message)
}

func (r *checker) formatUndefinedError(name, message string) string {
	switch def := r.ns.Lookup(name); {
	case def != nil && def.Err != nil:
		return def.FormatError()
	case def != nil && def.Kind == Import:
		return "use of package " + name + " without selector"
	case def == nil && r.ns.Get(name) != nil && r.ns.isolatedScope != nil:
		return fmt.Sprintf("%s (defined in the notebook; declare it as an input with %%%%testcelln (%s))", message, name)
	case len(r.importChoices[name].ambiguousPaths) > 0:
		return fmt.Sprintf("%s (it could be %s; import the one you mean)", message, strings.Join(r.importChoices[name].ambiguousPaths, " or "))
	case name == LastResult:
		return message + " (no cell has produced a result yet)"
	}
	return message + r.formatImportHint(name)
}

// formatOutdatedTypeNotes returns a note for each type in message that was redefined while a
// referenced variable still has its old version.
func (r *checker) formatOutdatedTypeNotes(message string) (notes string) {
	identifiers := identPattern().FindAllString(message, -1)
	var seen []*Def
	for _, def := range r.listScopeVars() {
		for _, old := range graph.Reach(def.Deps, func(def *Def) []*Def { return def.Deps }) {
			current := r.ns.Get(old.Key)
			if current == nil || old.Kind != Type || current.Object == old.Object || slices.Contains(seen, old) || !slices.Contains(identifiers, old.Name) {
				continue
			}
			if !r.isUsed(def) {
				break
			}
			seen = append(seen, old)
			oldPosition := r.ns.fset.Position(old.Pos)
			change := fmt.Sprintf("%s was redefined at %s", old.Name, r.ns.fset.Position(current.Pos))
			if oldPosition == r.ns.fset.Position(current.Pos) {
				change = "A definition that it depends on was redefined"
			}
			notes += fmt.Sprintf("\n%s has an older version of the type %s, from %s. %s; redeclare %[1]s to use the new version.", def.Name, old.Name, oldPosition, change)
		}
	}
	return notes
}

// listScopeVars returns the variables in the scope of the latest pass, some of which it may not refer to.
func (r *checker) listScopeVars() []*Def {
	var vars []*Def
	scope := r.ns.pkg.Scope()
	for _, name := range scope.Names() {
		if def := r.defs[scope.Lookup(name)]; def != nil && def.Kind == Var {
			vars = append(vars, def)
		}
	}
	return vars
}

// isUsed reports whether the checked code refers to def. It takes time proportional to all that code.
func (r *checker) isUsed(def *Def) bool {
	for _, object := range r.Info.Uses {
		if r.defs[object] == def {
			return true
		}
	}
	return false
}
