// Package sliceset treats a short slice as a set in insertion order.
package sliceset

import "slices"

// Add appends to set each of elements that it lacks. Each takes time linear in len(set).
func Add[T comparable](set []T, elements ...T) []T {
	for _, element := range elements {
		if !slices.Contains(set, element) {
			set = append(set, element)
		}
	}
	return set
}
