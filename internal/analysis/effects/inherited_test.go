package effects_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/check/checktest"
	"gotestcell/internal/analysis/effects"
)

// formatChain declares functions that each write their own variable and call the previous one.
func formatChain(length int) string {
	var code strings.Builder
	code.WriteString("func f0() {}\n")
	for i := 1; i <= length; i++ {
		fmt.Fprintf(&code, "var v%d []int\nfunc f%[1]d() { v%[1]d = append(v%[1]d, 1); f%d() }\n", i, i-1)
	}
	return code.String()
}

func TestChainSummariesAreLinear(t *testing.T) {
	countAllocations := func(length int) float64 {
		n := newNotebook(t, formatChain(length))
		cell, err := checktest.CheckCell(t, n.ns, fmt.Sprintf("f%d();", length))
		require.NoError(t, err)
		return testing.AllocsPerRun(1, func() {
			require.Len(t, effects.New(thirdParty{}).AnalyzeCell(cell).ListVars(effects.IndirectWrite), length)
		})
	}
	assert.Less(t, countAllocations(200), 5*countAllocations(50))
}

func TestQueriesOfAllFunctionsAreLinear(t *testing.T) {
	// Only f1 writes the variable, and each function of the cycle reads it.
	formatCycle := func(length int) string {
		code := fmt.Sprintf("var shared []int\nfunc f1() { shared[0]++; f%d() }\n", length)
		for i := 2; i <= length; i++ {
			code += fmt.Sprintf("func f%d() { _ = shared[0]; f%d() }\n", i, i-1)
		}
		return code
	}
	for name, formatCode := range map[string]func(int) string{"chain": formatChain, "cycle": formatCycle} {
		measureBytes := func(length int) uint64 {
			n := newNotebook(t, formatCode(length))
			defs := n.ns.ListDefs()
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			require.NotEmpty(t, effects.New(thirdParty{}).AnalyzeFuncs(n.ns, defs).ListVars(effects.IndirectWrite))
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		assert.Less(t, measureBytes(200), 6*measureBytes(50), name)
	}
}

func TestAliasIsWrittenBelowAReader(t *testing.T) {
	n := newNotebook(t, `var held []int
var other = []int{1}
func write() { held[0]++ }
func readThenWrite() { _ = held[0]; write() }
func readThenStart() { _ = held[0]; go write() }
func ping(n int) { _ = held[0]; pong(n) }
func pong(n int) { _ = held[0]; if n > 0 { ping(n - 1) }; write() }`)
	n.assertWrites(t, map[string]string{
		"held = other; readThenWrite()": "*held *other",
		"held = other; ping(1)":         "*held *other",
	})
	assert.Equal(t, "held other", joinNames(n.analyzeCell(t, "held = other; readThenStart()").ListConcurrentlyAccessed()))
}

func TestIndirectCalleesKeepTheirEffects(t *testing.T) {
	n := newNotebook(t, `var held []int
var other = []int{1}
func write() { held[0]++ }
func relay() { write() }
func get() []int { return held }
func relayGet() []int { return get() }
func start() { go relay() }
func relayStart() { start() }
func ping(n int) { if n > 0 { pong(n - 1) } }
func pong(n int) { relay(); ping(n) }`)
	n.assertWrites(t, map[string]string{
		"relay()":               "*held",
		"ping(2)":               "*held",
		"relayGet()[0] = 1":     "*held",
		"relayGet()[0]":         "",
		"held = other; relay()": "*held *other",
	})
	assert.Equal(t, "held", joinNames(n.analyzeCell(t, "relayStart()").ListConcurrentlyAccessed()))
	assert.Empty(t, n.analyzeCell(t, "relay()").ListConcurrentlyAccessed())
	assert.Equal(t, "held other", joinNames(n.analyzeCell(t, "held = other; relayStart()").ListConcurrentlyAccessed()))
}

func BenchmarkChainSummaries(b *testing.B) {
	for _, length := range []int{100, 1000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			n := newNotebook(b, formatChain(length))
			cell, err := checktest.CheckCell(b, n.ns, fmt.Sprintf("f%d();", length))
			require.NoError(b, err)
			for b.Loop() {
				effects.New(thirdParty{}).AnalyzeCell(cell)
			}
		})
	}
}
