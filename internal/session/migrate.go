package session

import (
	"cmp"
	"context"
	"fmt"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/output"
	"gotestcell/internal/wire"
)

// addCompositeMigrations adds to migrations the loaded composite types that contain its types. It
// returns the new versions that are not loaded.
func (w *workerState) addCompositeMigrations(ns *check.Namespace, migrations map[string]string) (missing []types.Type) {
	if len(migrations) == 0 {
		return nil
	}
	for _, migration := range w.lowerer.ListMigrations(ns) {
		if !w.loaded[migration.From] {
			continue
		}
		migrations[migration.From] = migration.To
		if !w.loaded[migration.To] {
			missing = append(missing, migration.Type)
		}
	}
	return missing
}

// migrateValues converts interface values to the new versions of their types. It records the variables
// that it cannot convert, for invalidateUnmigratedVars.
func (s *Session) migrateValues(ctx context.Context, ns *check.Namespace, migrations map[string]string) error {
	w := s.worker
	if s.isDryRun() || (len(migrations) == 0 && !w.hasDuplicateTypes) {
		return nil
	}
	w.hasDuplicateTypes = false
	unmigrated, err := s.retypeHeap(ctx, ns, migrations)
	if len(migrations) > 0 {
		w.unmigratedIDs = append(w.unmigratedIDs, unmigrated...)
	}
	return err
}

// retypeHeap applies migrations to the variables of ns, and returns the ids of those that keep an old type.
func (s *Session) retypeHeap(ctx context.Context, ns *check.Namespace, migrations map[string]string) ([]string, error) {
	heap := s.describeHeap(ns)
	for _, group := range heap.Background {
		s.worker.outdatedGroups[group.GroupID] = group.Exclusive
	}
	return s.Worker().Retype(context.WithoutCancel(ctx), wire.RetypeRequest{Migrations: migrations, Heap: heap})
}

// migrateBackgroundWrites migrates the values that goroutines have stored since their types were redefined,
// and invalidates the variables whose values cannot migrate. No fork of the namespace may be in use.
func (s *Session) migrateBackgroundWrites(ctx context.Context) error {
	w := s.worker
	if len(w.outdatedGroups) == 0 {
		return nil
	}
	isWritten := map[string]bool{}
	for groupID, variables := range w.outdatedGroups {
		for _, variable := range variables {
			isWritten[variable.ID] = true
		}
		if s.getAnalysis().liveCells[groupID] == nil {
			delete(w.outdatedGroups, groupID)
		}
	}
	heap := s.describeHeap(s.root)
	heap.Variables = slices.DeleteFunc(heap.Variables, func(variable wire.Variable) bool { return !isWritten[variable.ID] })
	var err error
	w.unmigratedIDs, err = s.Worker().Retype(context.WithoutCancel(ctx), wire.RetypeRequest{Heap: heap, RepeatsEarlier: true})
	return cmp.Or(err, s.invalidateUnmigratedVars(ctx, s.root, nil))
}

// checkVarsMigrated returns an error if cell, which has redefined a type, uses a variable whose value
// could not be migrated.
func (s *Session) checkVarsMigrated(cell *check.Cell) error {
	if len(s.worker.unmigratedIDs) == 0 {
		return nil
	}
	for _, use := range s.Effects().AnalyzeCell(cell).Uses {
		isRedeclared := slices.ContainsFunc(cell.Vars, func(def *check.Def) bool { return def.Storage == use.Var.Storage })
		if !isRedeclared && slices.Contains(s.worker.unmigratedIDs, use.Var.Storage.ID) {
			return s.NewError("compile error", s.Demangle(use.Var.Name+" "+formatUnmigratedReason(cell.Namespace, use.Var)))
		}
	}
	return nil
}

func formatUnmigratedReason(ns *check.Namespace, variable *check.Def) string {
	return fmt.Sprintf("holds a value that cannot gain the new methods of its type; run the cell at %s again", ns.FileSet().Position(variable.Pos))
}

// describeHeap returns the valid variables of ns, each named by its storage id.
func (s *Session) describeHeap(ns *check.Namespace) wire.Heap {
	heap := wire.Heap{Background: s.ListBackgroundAccess(), Variables: listVariables(listValidVars(ns))}
	setNamesToIDs(heap.Variables)
	for _, group := range heap.Background {
		setNamesToIDs(group.Exclusive)
	}
	return heap
}

func setNamesToIDs(variables []wire.Variable) {
	for index := range variables {
		variables[index].Name = variables[index].ID
	}
}

func listValidVars(ns *check.Namespace) []*check.Def {
	return slices.DeleteFunc(ns.ListDefs(), func(def *check.Def) bool { return def.Kind != check.Var || def.Err != nil })
}

// invalidateUnmigratedVars makes it an error to use a variable of ns whose value could not be migrated,
// unless it is one of redeclared.
func (s *Session) invalidateUnmigratedVars(ctx context.Context, ns *check.Namespace, redeclared []*check.Def) error {
	ids := s.worker.unmigratedIDs
	s.worker.unmigratedIDs = nil
	if len(ids) == 0 {
		return nil
	}
	for _, def := range listValidVars(ns) {
		if !slices.Contains(ids, def.Storage.ID) || slices.Contains(redeclared, def) {
			continue
		}
		reason := formatUnmigratedReason(ns, def)
		if def.Name != check.LastResult {
			s.router.Stream(output.Stderr, s.Demangle(def.Name+" "+reason)+".\n")
		}
		if err := s.Apply(ctx, ns.InvalidateVars([]*check.Def{def}, reason)); err != nil {
			return err
		}
	}
	return nil
}

// reportOutdatedVars names the variables of ns that hold an old version of a type, if changes has one with a new layout.
func (s *Session) reportOutdatedVars(ctx context.Context, ns *check.Namespace, changes []check.Change) error {
	var outdated []*check.Def
	var request wire.FindHoldersRequest
	for _, change := range changes {
		if old := change.Old; old != nil && old.Kind == check.Type && change.New != nil && change.New.Kind == check.Type && old.Layout != change.New.Layout {
			outdated = append(outdated, old)
			if s.worker.loaded[old.Symbol] {
				request.Types = append(request.Types, old.Symbol)
			}
		}
	}
	if len(outdated) == 0 {
		return nil
	}
	var holderIDs []string
	if len(request.Types) > 0 {
		request.Heap = s.describeHeap(ns)
		var err error
		holderIDs, err = s.Worker().FindHolders(context.WithoutCancel(ctx), request)
		if err != nil {
			return err
		}
	}
	var holders, typeNames []string
	for _, def := range listValidVars(ns) {
		hasOldType := slices.ContainsFunc(def.Deps, func(dep *check.Def) bool {
			return slices.ContainsFunc(outdated, func(old *check.Def) bool { return old.Symbol == dep.Symbol })
		})
		if (hasOldType || slices.Contains(holderIDs, def.Storage.ID)) && def.Name != check.LastResult && ns.Lookup(def.Name) == def {
			holders = append(holders, fmt.Sprintf("%s (%s)", def.Name, ns.FileSet().Position(def.Pos)))
		}
	}
	for _, old := range outdated {
		typeNames = append(typeNames, old.Name)
	}
	if len(holders) > 0 {
		s.router.Stream(output.Stderr, s.Demangle(fmt.Sprintf("These variables hold the old version of %s until their cells run again: %s.\n",
			strings.Join(typeNames, " or "), strings.Join(holders, ", "))))
	}
	return nil
}
