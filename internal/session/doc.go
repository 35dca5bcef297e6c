// Package session is one running notebook: a namespace of definitions in this process, and a worker
// process that holds their code and values.
//
// It is an incremental compiler driver. A cell passes through these steps:
//
//   - [Session.Begin] routes output to the cell.
//   - [Session.Check] type-checks the cell against a copy-on-write fork of the namespace.
//   - [Session.Load] selects an engine, and loads the definitions that the cell depends on.
//     Loading is lazy and memoized by content-addressed symbol. A redefined function is also
//     published to its slot, so that loaded callers reach the new version.
//   - [Session.Run] runs the statements in a new task group, commits the fork, and frees the
//     variables that the namespace no longer binds.
//   - [Session.Finish] formats the error. If the worker has crashed, it starts a new one, which
//     keeps the declarations and invalidates the variables.
//
// The session isolates nothing itself; package isolate builds transactions on Load and Run.
//
// A Session has no lock, and is used by one goroutine at a time. [RunOptions.Magic] runs on another
// goroutine while Run is blocked. Only the output router and the worker's client are shared with
// background goroutines, and they synchronize themselves.
package session
