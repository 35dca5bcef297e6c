package isolate

import (
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/wire"
)

// NewNestedSaveRequest returns a request with which the worker can save the variables that uses write,
// and restore them repeatedly within the transaction. It is nil if there are none. Process state is
// restored only by Rollback.
func (t *Transaction) NewNestedSaveRequest(uses []effects.Use) *wire.SaveRequest {
	request := t.newSaveRequest(uses)
	if request == nil || len(request.Deep)+len(request.Shallow) == 0 {
		return nil
	}
	request.Process = nil
	return request
}
