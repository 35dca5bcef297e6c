package testrunner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
)

func TestFailureSummaryListsRepeatedTestOnce(t *testing.T) {
	repeated := Test{Name: "TestA", Outcome: Failed, Message: "got 1", Position: Position{Source: "In[1]", Line: 2}}
	other := Test{Name: "TestB", Outcome: Failed, Message: "got 2", Position: Position{Source: "In[1]", Line: 5}}

	var failure *output.Error
	require.ErrorAs(t, newFailureError([]Test{repeated, other, repeated, other}), &failure)
	assert.Equal(t, "TestA, TestB", failure.Value)
	assert.Equal(t, []string{"TestA failed at In[1]:2: got 1", "TestB failed at In[1]:5: got 2"}, failure.Traceback)
}
