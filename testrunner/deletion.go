package testrunner

import "time"

func (r *Runner) isDeleted(cellID string) bool { return !r.deletedAt[cellID].IsZero() }

// hideDeletedCell hides the result of cellID. It keeps the stored file while the saved notebook has the cell.
func (r *Runner) hideDeletedCell(cellID string) {
	r.deletedAt[cellID] = time.Now()
	if saved := r.saved.readIndex(r.notebook); saved == nil || !saved.HasCell(cellID) {
		r.store.remove(getCellFileName(cellID))
	}
}

// restoreDeletedCell undoes hideDeletedCell, if that was called.
func (r *Runner) restoreDeletedCell(cellID string) {
	if s := r.byID[cellID]; r.isDeleted(cellID) && s != nil && s.report != nil {
		r.warnNotStored(r.store.saveUnlessSuperseded(s.report.storedResult))
	}
	delete(r.deletedAt, cellID)
}
