package isolate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
)

// beginWithSnapshot starts a transaction that has saved the variable with this name.
func beginWithSnapshot(t *testing.T, s *session.Session, name string) *isolate.Transaction {
	transaction := isolate.Begin(s)
	require.NoError(t, transaction.Save(t.Context(), []effects.Use{{Var: s.Namespace().Lookup(name), Access: effects.Write}}))
	return transaction
}

func TestTransactionsEndInAnyOrder(t *testing.T) {
	n := shelltest.New(t)
	n.Must("a, b := []int{1}, []int{10}")
	first := beginWithSnapshot(t, n.Session, "a")
	second := beginWithSnapshot(t, n.Session, "b")
	n.Must("a[0]++\nb[0]++")

	reply, err := first.Rollback(t.Context(), isolate.RollbackOptions{ListChanged: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, reply.Changed)
	require.NoError(t, second.Commit(t.Context()))
	assert.Equal(t, "12", n.Must("a[0] + b[0]").Value)

	_, err = second.Rollback(t.Context(), isolate.RollbackOptions{ListChanged: true})
	assert.ErrorContains(t, err, "it was released")
}

func TestSnapshotIsRestorableUntilReleased(t *testing.T) {
	n := shelltest.New(t)
	n.Must("counts := map[string]int{\"a\": 1}")
	s := n.Session
	ids := []wire.SnapshotID{1 << 62}
	_, err := s.Worker().SaveSnapshot(t.Context(), wire.SaveRequest{ID: ids[0], Deep: []wire.Variable{session.Variable(s.Namespace().Lookup("counts"))}})
	require.NoError(t, err)
	for range 2 {
		n.Must("counts[\"a\"]++")
		_, err = s.Worker().RestoreSnapshots(t.Context(), wire.RestoreRequest{Restore: ids})
		require.NoError(t, err)
		assert.Equal(t, "1", n.Must("counts[\"a\"]").Value)
	}
}
