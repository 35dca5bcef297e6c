package check_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
)

func formatDefs(ns *check.Namespace) (lines []string) {
	for _, def := range ns.ListDefs() {
		lines = append(lines, fmt.Sprint(def.Key, " ", def.Symbol, " ", def.Err == nil, " ", ns.Get(def.Key) == def))
	}
	return lines
}

func TestSummarizedForksEqualACommittedNamespace(t *testing.T) {
	templates := []string{
		"const cINDEX = VALUE",
		"func fINDEX() int { return cINDEX + VALUE }",
		"type TINDEX [cINDEX]int",
		"func (TINDEX) MVALUE() int { return fINDEX() }",
		"var vINDEX TINDEX",
		"func vINDEX() {}",
	}
	random := rand.New(rand.NewPCG(1, 2))
	committed := checktest.NewNamespace()
	chain := checktest.NewNamespace()
	var forks []*check.Namespace
	var expected [][]string
	for range 150 {
		replacer := strings.NewReplacer("INDEX", strconv.Itoa(random.IntN(3)), "VALUE", strconv.Itoa(random.IntN(3)))
		code := replacer.Replace(templates[random.IntN(len(templates))])
		cell, err := checktest.CheckCell(t, committed, code)
		if err != nil {
			continue
		}
		cell.Namespace.Commit()
		chain.Summarize()
		cell, err = checktest.CheckCell(t, chain, code)
		require.NoError(t, err, code)
		chain = cell.Namespace
		forks = append(forks, chain)
		expected = append(expected, formatDefs(committed))
	}
	require.Greater(t, len(forks), 100)
	for index, fork := range forks {
		require.Equal(t, expected[index], formatDefs(fork), "fork %d", index)
	}
}
