// Package history is the log of a notebook's executions, in static single assignment (SSA) form.
//
// An Execution is one run of one cell. Each write to a Resource creates a Version, and each Read
// refers to the version that reaches it, so the log is a use-def graph. A declaration kills the
// earlier versions of a variable. Any other write is a weak update, whose version links to the
// previous one.
//
// Aliasing is modeled by unification, as in Steensgaard's analysis: the variables of a statement
// that can store a pointer are merged into one alias class. An indirect write creates one version
// of the class's Heap resource, as in memory SSA, and not one version per member. Recording an
// execution therefore takes O(log n) time and space per variable that it uses.
//
// A live session and the static analysis of a notebook file build the log with the same calls:
// Begin, AddSegment for each Go segment, Commit, and End. Package dataflow queries the result.
package history

import (
	"strings"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/fingerprint"
)

// Log is the history of one notebook. It is not safe for concurrent use.
type Log struct {
	// IsPackageRestorable, if not nil, reports whether a rollback restores all variables of the
	// non-standard package at importPath.
	IsPackageRestorable func(importPath string) bool

	// executions are those since the last Reset that have an effect, in order.
	executions []*Execution
	// lastIndex is the Index of the latest execution, with or without an effect.
	lastIndex int

	// variablesByKey holds the bound variables. variablesByStorage also holds those that only a
	// closure still refers to.
	variablesByKey     map[string]*variable
	variablesByStorage map[string]*variable
	declarations       map[declarationID]*Version
	// externalVersions holds the current version of each file, environment variable and package state.
	externalVersions map[Resource]*Version
	// origins has each version of a variable, and isChange those given to recordChange. Revert rebuilds
	// the indexes from them.
	origins   map[*Version]versionOrigin
	isChange  map[*Version]bool
	heapCount int
	// hasInteriorPointer is true for a storage ID if a statement took the address of a part of it.
	hasInteriorPointer map[string]bool
	// isSetByClosure is true for package state that some function literal writes explicitly.
	isSetByClosure map[libmodel.State]bool

	// lastChanges maps a variable to the Index of the last execution that changed its value.
	lastChanges map[Resource]int
	// changesByCell maps a cell ID and a location to that cell's last execution that changed it.
	changesByCell map[string]map[Resource]*Execution

	// lastByCell is keyed by cell ID, and lastByHash by the source hash of a cell without a stable ID.
	lastByCell, lastByHash map[string]*Execution
	lastPersistentByCell   map[string]*Execution
	last                   *Execution
	// cellIDs are in order of first execution or deletion.
	cellIDs   []string
	deletedAt map[string]time.Time
}

// declarationID identifies a declaration across the repeated type checks of its definition.
type declarationID struct {
	syntax *parse.File
	key    string
}

// NewLog returns an empty log.
func NewLog() *Log {
	log := &Log{
		externalVersions:     map[Resource]*Version{},
		lastChanges:          map[Resource]int{},
		changesByCell:        map[string]map[Resource]*Execution{},
		lastByCell:           map[string]*Execution{},
		lastByHash:           map[string]*Execution{},
		lastPersistentByCell: map[string]*Execution{},
		deletedAt:            map[string]time.Time{},
	}
	log.Reset()
	return log
}

// Reset discards the executions, variables, definitions and package state, as %reset does. Files,
// environment variables and the last execution of each cell are kept.
func (l *Log) Reset() {
	l.executions = nil
	l.origins = map[*Version]versionOrigin{}
	l.isChange = map[*Version]bool{}
	l.variablesByKey = map[string]*variable{}
	l.variablesByStorage = map[string]*variable{}
	l.hasInteriorPointer = map[string]bool{}
	l.isSetByClosure = map[libmodel.State]bool{}
	l.declarations = map[declarationID]*Version{}
	for resource := range l.externalVersions {
		if resource.Kind == PackageState {
			delete(l.externalVersions, resource)
		}
	}
}

// Begin starts an execution of the cell cellID, which may be empty. The prompt shows it as In[count].
func (l *Log) Begin(cellID, code string, count int) *Execution {
	l.lastIndex++
	code = parse.NormalizeText(code)
	return &Execution{Index: l.lastIndex, CellID: cellID, Count: count, Code: code, Hash: fingerprint.HashCell(code)}
}

// End records execution, which must be committed, as the last one of its cell. It appends
// execution to Executions if it has an effect.
func (l *Log) End(execution *Execution) {
	execution.EndedAt = time.Now()
	if execution.hasEffect() {
		l.executions = append(l.executions, execution)
	}
	l.last = execution
	if !IsStableID(execution.CellID) {
		l.lastByHash[execution.Hash] = execution
	}
	if execution.CellID != "" {
		l.registerCellID(execution.CellID)
		l.lastByCell[execution.CellID] = execution
		delete(l.deletedAt, execution.CellID)
	}
}

// MarkDeleted records that the front end deleted the cell cellID.
func (l *Log) MarkDeleted(cellID string) {
	l.registerCellID(cellID)
	delete(l.lastByCell, cellID)
	l.deletedAt[cellID] = time.Now()
}

func (l *Log) registerCellID(cellID string) {
	if l.lastByCell[cellID] == nil && l.deletedAt[cellID].IsZero() {
		l.cellIDs = append(l.cellIDs, cellID)
	}
}

// IsStableID reports whether cellID can be an nbformat cell ID. VS Code sends URIs instead, and a
// console sends no ID.
func IsStableID(cellID string) bool { return cellID != "" && !strings.Contains(cellID, ":") }

// Executions returns the ended executions that have an effect, in order. The caller must not
// modify the slice.
func (l *Log) Executions() []*Execution { return l.executions }

// LastIndex returns the Index of the execution that began last.
func (l *Log) LastIndex() int { return l.lastIndex }

// Last returns the execution that ended last, or nil.
func (l *Log) Last() *Execution { return l.last }

// LastOfCell returns the last execution of the cell cellID, or nil if it has none or was deleted.
func (l *Log) LastOfCell(cellID string) *Execution { return l.lastByCell[cellID] }

// FindLast is LastOfCell for a cell of a notebook file. If the front end does not send the file's
// cell IDs, it returns the last execution whose source hash is hash.
func (l *Log) FindLast(cellID, hash string) *Execution {
	if execution := l.lastByCell[cellID]; execution != nil {
		return execution
	}
	execution := l.lastByHash[hash]
	if execution != nil && execution.CellID != "" && l.lastByCell[execution.CellID] != execution {
		return nil // that cell was edited or deleted afterward
	}
	return execution
}

// LastPersistentOfCell returns the last execution of the cell cellID that was not rolled back, or nil.
func (l *Log) LastPersistentOfCell(cellID string) *Execution { return l.lastPersistentByCell[cellID] }

// LatestOf returns the last persistent execution of the same cell if it is later than execution,
// and otherwise execution.
func (l *Log) LatestOf(execution *Execution) *Execution {
	if latest := l.lastPersistentByCell[execution.CellID]; latest != nil && latest.Index > execution.Index {
		return latest
	}
	return execution
}

// CellIDs returns the IDs of the cells that were executed or deleted, in order of first occurrence.
func (l *Log) CellIDs() []string { return l.cellIDs }

// DeletionTime returns when the cell cellID was deleted, or the zero time.
func (l *Log) DeletionTime(cellID string) time.Time { return l.deletedAt[cellID] }

// FindDeclaration returns the version that the declaration of def created, or nil.
func (l *Log) FindDeclaration(def *check.Def) *Version {
	return l.declarations[declarationID{def.Syntax, def.Key}]
}

// RebindDeclarations attributes the declarations of cell to execution, of which cell is a replayed segment.
func (l *Log) RebindDeclarations(execution *Execution, cell *check.Cell) {
	for _, version := range execution.Writes {
		if version.IsDeclaration {
			l.declarations[declarationID{cell.Syntax, version.Name}] = version
		}
	}
}

// CurrentVersion returns the current version of a file, an environment variable or a package's
// state, or nil if no execution wrote it.
func (l *Log) CurrentVersion(resource Resource) *Version { return l.externalVersions[resource] }

// VariableVersions returns the versions that reach a read of the variable key: its own, and then
// those of the heaps that it can point into.
func (l *Log) VariableVersions(key string) []*Version { return l.variablesByKey[key].listVersions() }

// StorageVersions is VariableVersions for the variable whose check.Storage has storageID.
func (l *Log) StorageVersions(storageID string) []*Version {
	return l.variablesByStorage[storageID].listVersions()
}

// ListLocations returns the resources whose writes can change the variable key: the variable, and
// the heap of each alias class that it has belonged to.
func (l *Log) ListLocations(key string) []Resource {
	locations := []Resource{{Variable, key}}
	if located := l.variablesByKey[key]; located != nil {
		for class := located.class; class != nil; class = class.parent {
			locations = append(locations, class.heap)
		}
	}
	return locations
}

// LastChange returns the Index of the last execution that changed the variable key other than
// through an alias, or 0.
func (l *Log) LastChange(key string) int { return l.lastChanges[Resource{Variable, key}] }

// FindRevision returns the last execution of the cell of version.Writer that changed the variable
// or heap of version. It returns nil if there is none, or if that cell has no ID.
func (l *Log) FindRevision(version *Version) *Execution {
	changes := l.changesByCell[version.Writer.CellID]
	revision := changes[version.Resource]
	for class := version.class; class != nil; class = class.parent {
		if laterWriter := changes[class.heap]; laterWriter != nil && (revision == nil || laterWriter.Index > revision.Index) {
			revision = laterWriter
		}
	}
	return revision
}
