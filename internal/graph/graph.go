// Package graph implements algorithms on directed graphs that are given by a successor function:
// Tarjan's strongly connected components, Merkle hashing of a component, and breadth-first search.
package graph

import (
	"slices"

	"gotestcell/internal/symbol"
)

// Components returns the strongly connected components of nodes in reverse topological order: each
// follows those that it has edges to. Edges to other nodes are ignored.
func Components[N comparable](nodes []N, edges func(N) []N) [][]N {
	const unvisited, done = 0, -1
	stackIndex := make(map[N]int, len(nodes)) // 1 + the index on the stack
	for _, node := range nodes {
		stackIndex[node] = unvisited
	}
	var stack []N
	var components [][]N
	var visit func(N) int
	visit = func(node N) int {
		stack = append(stack, node)
		index := len(stack)
		stackIndex[node] = index
		lowLink := index
		for _, next := range edges(node) {
			switch nextIndex, inGraph := stackIndex[next]; {
			case !inGraph || nextIndex == done:
			case nextIndex == unvisited:
				lowLink = min(lowLink, visit(next))
			default:
				lowLink = min(lowLink, nextIndex)
			}
		}
		if lowLink == index {
			components = append(components, slices.Clone(stack[index-1:]))
			for _, member := range stack[index-1:] {
				stackIndex[member] = done
			}
			stack = stack[:index-1]
		}
		return lowLink
	}
	for _, node := range nodes {
		if stackIndex[node] == unvisited {
			visit(node)
		}
	}
	return components
}

// Hash calls set for each member of component, with a hash of the member's text and of the texts of
// all members. It calls text for all members before it calls set for any.
func Hash[N any](component []N, text func(N) string, set func(N, string)) {
	texts := make([]string, len(component))
	for i, member := range component {
		texts[i] = text(member)
	}
	componentHash := symbol.Hash(slices.Sorted(slices.Values(texts))...)
	for i, member := range component {
		set(member, symbol.Hash(texts[i], componentHash))
	}
}

// Reach returns the nodes reachable from roots, including roots, in breadth-first order.
func Reach[N comparable](roots []N, edges func(N) []N) []N {
	var found []N
	seen := map[N]bool{}
	add := func(nodes []N) {
		for _, node := range nodes {
			if !seen[node] {
				seen[node] = true
				found = append(found, node)
			}
		}
	}
	add(roots)
	for i := 0; i < len(found); i++ {
		add(edges(found[i]))
	}
	return found
}
