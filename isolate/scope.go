package isolate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/session"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
)

// A Scope is the namespace and the transaction of one testcell. Line magics may split the
// testcell's Go code into several checked cells, which share the scope.
type Scope struct {
	session     *session.Session
	options     Options
	namespace   *check.Namespace
	transaction *Transaction

	// vars are the variables that the scope's cells declare.
	vars []*check.Def
	// lastResult is the variable that holds the result of the last cell that had one, or nil.
	lastResult *check.Def
	// maySetFinalizers is true if the cells can pass a closure to the garbage collector.
	maySetFinalizers bool
	// engine ran the last cell.
	engine session.Engine
}

// Open starts a scope for the testcell with this source text. The caller must call Close.
func Open(s *session.Session, options Options, text string) *Scope {
	scope := &Scope{session: s, options: options, transaction: Begin(s)}
	scope.transaction.hasOverrides = options.Override
	scope.transaction.process.isExcluded = options.Shared
	scope.namespace = NewScopeNamespace(s, s.Namespace(), options, text)
	return scope
}

// NewScopeNamespace returns the fork of parent in which the testcell with this source text is checked.
func NewScopeNamespace(s *session.Session, parent *check.Namespace, options Options, text string) *check.Namespace {
	id := s.FindUnusedScopeID()
	if options.isPersistent() {
		// With a stable id, a second run replaces the definitions of the first, as in the notebook.
		id = "testcell-" + symbol.Hash(text)
	}
	return options.NewNamespace(parent, id)
}

// Namespace returns the namespace against which the scope's cells are checked.
func (s *Scope) Namespace() *check.Namespace { return s.namespace }

// IsPersistent reports whether the scope can change anything in the notebook except the last result.
func (s *Scope) IsPersistent() bool { return s.options.isPersistent() }

func (o *Options) isPersistent() bool { return o.Shared || len(o.Outputs) > 0 }

// SaveProcessState must precede a magic that changes the process, such as %env. Execute needs no such call.
func (s *Scope) SaveProcessState(ctx context.Context) error {
	s.transaction.includeState(newStateEffects(magicStates))
	return s.transaction.Save(ctx, nil)
}

// Execute loads cell, runs it in the scope's transaction, and displays its result.
func (s *Scope) Execute(ctx context.Context, cell *check.Cell, options session.RunOptions) (session.Outcome, error) {
	if s.options.Override {
		if err := s.checkOverrideSignatures(cell); err != nil {
			return session.Outcome{}, err
		}
	}
	options.KeepLastResult = options.KeepLastResult || s.options.NoReturn || s.options.NoGlobals
	s.vars = append(s.vars, cell.Vars...)
	defer func() { s.engine = s.session.LastEngine() }()
	loaded, err := s.session.Load(ctx, cell, options.ExtraDefs)
	if err != nil {
		return session.Outcome{}, err
	}
	cellEffects := s.session.Effects().AnalyzeCell(cell)
	s.transaction.includeState(cellEffects)
	s.maySetFinalizers = s.maySetFinalizers || (cellEffects.StartsGoroutines && slices.Contains(cellEffects.DirectStateWrites, "runtime"))
	paths := s.session.Effects().FindWritePaths(cell, cellEffects)
	outcome, err := s.transaction.Run(ctx, loaded, s.computeWriteSet(cell, cellEffects.Uses), paths, options)
	if tooLarge, ok := errors.AsType[*TooLargeError](err); ok {
		err = s.session.NewError("not enough memory", "the cell was not run: "+tooLarge.Message+
			". %%testcell shared takes no snapshot, and keeps the cell's changes.")
	}
	if cell.Result != nil && slices.Contains(outcome.Vars, cell.Result.Var) {
		s.lastResult = cell.Result.Var
	}
	// Even an empty group may have open resources, or a timer that starts a goroutine in it later.
	if outcome.GroupID != 0 && (mayOpenResources(cellEffects) || cellEffects.StartsGoroutines || s.session.RunningCells()[outcome.GroupID] != nil) {
		s.transaction.AddGroup(outcome.GroupID)
	}
	switch {
	case outcome.Result == nil:
	case s.options.NoReturn:
		s.session.Sink().Display(*outcome.Result)
	default:
		s.session.Sink().Result(*outcome.Result)
	}
	return outcome, err
}

// computeWriteSet narrows the uses of cell to the writes that a rollback may have to revert.
func (s *Scope) computeWriteSet(cell *check.Cell, uses []effects.Use) (writes []effects.Use) {
	for _, use := range uses {
		use.Access = s.selectWritesToRevert(cell, use)
		if use.Access != 0 {
			writes = append(writes, use)
		}
	}
	if s.options.Shared {
		return writes
	}
	return addDelegatedWrites(s.session, writes)
}

// selectWritesToRevert returns the accesses of use that a rollback may have to revert.
func (s *Scope) selectWritesToRevert(cell *check.Cell, use effects.Use) effects.Access {
	def := use.Var
	isDeclaredByCell := slices.ContainsFunc(cell.Vars, func(declared *check.Def) bool { return declared.Storage == def.Storage })
	previous := s.namespace.Get(def.Key)
	// A closure from an earlier run of this testcell may still use a variable that has no key.
	existed := (previous != nil && previous.Storage == def.Storage) || (s.IsPersistent() && def.Storage.Captured)
	switch {
	case isDeclaredByCell && !existed:
		return 0
	case def.Key == check.LastResult && isDeclaredByCell && use.Access&effects.Read == 0:
		return 0 // only a displayed result replaces it, and that result is kept
	case s.options.Shared && isDeclaredByCell:
		return effects.Assign
	case s.options.Shared:
		return 0
	}
	return use.Access & effects.Write
}

// Close ends the transaction and discards the namespace, except for the outputs and the last
// result. cellErr is the testcell's error, or nil. Close returns its own error, or else cellErr.
func (s *Scope) Close(ctx context.Context, cellErr error) error {
	var outputs []*check.Def
	if cellErr == nil {
		outputs, cellErr = s.lookupOutputs()
	}
	promoted := s.planPromotion(outputs, cellErr == nil)
	var restored wire.RestoreReply
	var err error
	if s.options.Shared && cellErr == nil {
		err = s.transaction.Commit(ctx)
	} else {
		restored, err = s.transaction.Rollback(ctx, RollbackOptions{Keep: promoted.variables, ListChanged: s.options.Debug})
	}
	if err != nil {
		return err
	}
	err = s.session.CloseScope(ctx, s.namespace, promoted.namespace, s.vars, promoted.escape)
	s.printNotices(promoted, restored)
	if s.options.Debug {
		s.printDebugReport(outputs, restored)
	}
	return cmp.Or(err, cellErr)
}
