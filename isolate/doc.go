// Package isolate runs testcells and tests so that they leave no change, and makes other cells undoable.
//
// A [Transaction] isolates values, by undo logging. Before code runs, the static effects analysis
// gives its write set, and the worker copies that memory into a snapshot (the before-image). The
// code then updates memory in place. Rollback stops the code's goroutines and copies the
// snapshots back, newest first, so that pointers and aliases stay valid. Commit frees them.
//
// A [Scope] isolates names, by shadow copy. A testcell is checked against a fork of the notebook's
// namespace, and runs in one transaction. Closing the scope ends the transaction, promotes the
// testcell's outputs and last result to the notebook, and discards the fork.
//
// An [UndoStack] runs each ordinary cell in a transaction that stays open if the cell changed anything.
// That [UndoStep] also has the definitions that the cell replaced, and a mark in the execution log. An
// undo rolls back the newest step, and an eviction commits the oldest. A [Checkpoint] is the same record
// for all variables and names. It depends on no step, and can be restored repeatedly.
//
// Like their session, all are used by one goroutine at a time.
package isolate
