package isolate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"weak"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/session"
	"gotestcell/internal/sliceset"
	"gotestcell/internal/wire"
)

// A savepoint is an earlier state of the notebook: an open transaction for the values, the
// definitions to bind again, and a position in the execution log.
type savepoint struct {
	transaction *Transaction
	// bindings are definitions by key, except for the last result. A nil value means unbound.
	bindings map[string]*check.Def
	// needsCheck is true if bindings omits the dependents of its keys.
	needsCheck bool
	// lastResult is only compared, and so does not retain its types.
	lastResult weak.Pointer[check.Def]
	// lastGroupID is the id of the last task group that precedes the state.
	lastGroupID int

	// Mark is the state of the execution log.
	Mark history.Mark
	// Label is the prompt of the cell, such as In[3].
	Label string
	// Bytes is the memory that the savepoint keeps alive in the worker.
	Bytes int64
	// ExternalEffects describes the effects since the state that cannot be reverted.
	ExternalEffects []string
}

// An UndoStep is the state before one cell. It has only the values and definitions that the cell can change.
type UndoStep struct {
	savepoint
	// diff compares the transaction's snapshots with the current state. It is nil if that is unknown.
	diff *wire.DiffReply
	// isRestore is true if the cell restored a checkpoint.
	isRestore bool
	// isCompactable is the result of canCompact, and isCompacted is set by compactOldStep.
	isCompactable, isCompacted bool
}

// Execute is session.Execute with a snapshot for the current step, in the same round trip.
func (u *UndoStack) Execute(ctx context.Context, cell *check.Cell, options session.RunOptions) (session.Outcome, error) {
	u.discardIfWorkerChanged()
	// A running goroutine calls a redefined function as soon as that is loaded.
	if added := u.session.ListAddedBackgroundWrites(cell.Namespace); len(added) > 0 {
		if err := u.saveUses(ctx, added); err != nil {
			return session.Outcome{}, err
		}
	}
	loaded, err := u.session.Load(ctx, cell, options.ExtraDefs)
	if err != nil {
		return session.Outcome{}, err
	}
	step := u.current
	cellEffects := u.session.Effects().AnalyzeCell(cell)
	uses := u.prepareWriteSet(cell, cellEffects)
	if !step.isRecording() {
		return u.session.Run(ctx, loaded, options)
	}
	outcome, err := step.transaction.Run(ctx, loaded, uses, u.session.Effects().FindWritePaths(cell, cellEffects), options)
	step.diff = nil
	if len(step.transaction.snapshots) == 1 {
		step.diff = outcome.Diff
	}
	return outcome, err
}

// Save adds the write set of cell, which is about to run outside Execute, to the current step.
func (u *UndoStack) Save(ctx context.Context, cell *check.Cell) error {
	u.discardIfWorkerChanged()
	return u.saveUses(ctx, u.prepareWriteSet(cell, u.session.Effects().AnalyzeCell(cell)))
}

// SaveProcessState must precede a magic that changes the process, such as %env.
func (u *UndoStack) SaveProcessState(ctx context.Context) error {
	u.discardIfWorkerChanged()
	u.includePackages(newStateEffects(magicStates))
	return u.saveUses(ctx, nil)
}

func (u *UndoStack) saveUses(ctx context.Context, uses []effects.Use) error {
	if !u.current.isRecording() {
		return nil
	}
	u.current.diff = nil
	return u.current.transaction.Save(ctx, uses)
}

// includePackages adds the process state, with that which codeEffects write, to the later snapshots of the current step.
func (u *UndoStack) includePackages(codeEffects effects.Effects) {
	for _, state := range slices.Concat(codeEffects.StateWrites, codeEffects.DynamicStateWrites) {
		if !state.IsIrreversible() {
			u.writtenPackages[state] = true
		}
	}
	if u.current != nil {
		u.current.transaction.process.isExcluded = false
		u.current.transaction.includeState(codeEffects)
	}
}

// AddExternalEffect records an effect of the current cell that cannot be reverted.
func (u *UndoStack) AddExternalEffect(description string) {
	if u.current != nil {
		u.current.addExternalEffects(description)
	}
	for _, checkpoint := range u.checkpoints {
		checkpoint.addExternalEffects(description)
	}
}

func (p *savepoint) addExternalEffects(descriptions ...string) {
	for _, description := range descriptions {
		p.ExternalEffects = sliceset.Add(p.ExternalEffects, description)
	}
}

// isRecording reports whether s, which may be nil, takes snapshots.
func (s *UndoStep) isRecording() bool { return s != nil && !s.transaction.isIncomplete }

// prepareWriteSet returns the variables that cell can write, and registers the packages that it can write.
func (u *UndoStack) prepareWriteSet(cell *check.Cell, cellEffects effects.Effects) []effects.Use {
	if len(cellEffects.StateWrites)+len(cellEffects.DynamicStateWrites) > 0 || mayOpenResources(cellEffects) {
		u.includePackages(cellEffects)
	}
	if cellEffects.External.Has(libmodel.UsesNetwork) {
		u.AddExternalEffect("any network traffic")
	}
	if cellEffects.External.Has(libmodel.UsesDatabase) && cellEffects.Files&libmodel.WritesFiles != 0 {
		u.AddExternalEffect("any database writes")
	}
	if cellEffects.External.Has(libmodel.RunsCommand) {
		u.AddExternalEffect("any effects of commands")
	}
	// Undo does not restore the last result, which would keep every displayed value alive.
	writes := slices.DeleteFunc(slices.Clone(cellEffects.Uses), func(use effects.Use) bool {
		isResultReplaced := use.Var.Key == check.LastResult && (use.Access&effects.IndirectWrite == 0 || slices.Contains(cell.Vars, use.Var))
		return isResultReplaced || use.Access&effects.Write == 0
	})
	if !u.current.isRecording() {
		return writes
	}
	return addDelegatedWrites(u.session, writes)
}

// measure completes step.Bytes after its cell, and reports whether the cell changed anything.
func (u *UndoStack) measure(ctx context.Context, step *UndoStep) (hasChanged bool, err error) {
	transaction := step.transaction
	hasGoroutines := len(u.listRunningGroups(step.lastGroupID)) > 0
	switch {
	case step.diff != nil:
	case transaction.isIncomplete || !transaction.HasSnapshots():
		step.diff = &wire.DiffReply{}
	default:
		request := wire.DiffRequest{Snapshots: transaction.snapshots, Limit: transaction.limit, Background: u.session.ListBackgroundAccess()}
		var reply wire.DiffReply
		reply, err = u.worker.DiffSnapshots(context.WithoutCancel(ctx), request)
		step.diff = &reply
	}
	step.Bytes += step.diff.ReplacedBytes + transaction.countSavedBytes()
	hasChanged = len(u.listChangedNames(step.diff.Changed, step.bindings)) > 0
	return hasChanged || hasGoroutines || transaction.isIncomplete || step.isRestore || len(transaction.ListUnrestorable()) > 0, err
}

// listChangedNames returns the sorted union of writtenNames and the names whose declarations differ between
// bindings and the namespace. It omits the last result.
func (u *UndoStack) listChangedNames(writtenNames []string, bindings map[string]*check.Def) []string {
	names := slices.DeleteFunc(writtenNames, func(name string) bool { return name == check.LastResult })
	for key, previous := range bindings {
		change := check.Change{Old: previous, New: u.session.Namespace().Get(key)}
		if IsUndoable(change) {
			names = append(names, cmp.Or(change.New, change.Old).Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IsUndoable reports whether change makes its cell an undo step: it declares or removes a name of the
// notebook, and does not merely check a definition again.
func IsUndoable(change check.Change) bool {
	previous := change.Old
	current := change.New
	def := cmp.Or(current, previous)
	isSame := current == previous || (current != nil && previous != nil && current.Pos == previous.Pos && current.Syntax == previous.Syntax)
	return !isSame && def.Name != "" && def.Key != check.LastResult && !def.IsPrivate() && !strings.HasPrefix(def.Key, "?")
}

func (t *Transaction) countSavedBytes() (byteCount int64) {
	for _, variable := range t.saved {
		byteCount += variable.Bytes
	}
	return byteCount
}
