package profiler

import (
	"cmp"
	"slices"
)

// callNode is a function in the call tree. Its value includes those of its callees.
type callNode struct {
	// frame is a frame of the function. It is nil at the root.
	frame   *Frame
	value   int64
	callees []*callNode
}

// buildCallTree merges the stacks by function, and collapses direct recursion.
func (p *Profile) buildCallTree() *callNode {
	root := &callNode{}
	for _, s := range p.samples {
		value := s.values[p.valueIndex]
		node := root
		node.value += value
		for _, frame := range s.stack {
			if !node.isFunctionOf(frame) {
				node = node.getOrAddCallee(frame)
				node.value += value
			}
		}
	}
	return root
}

func (n *callNode) isFunctionOf(frame *Frame) bool {
	return n.frame != nil && n.frame.Function == frame.Function && n.frame.File == frame.File
}

func (n *callNode) getOrAddCallee(frame *Frame) *callNode {
	for _, callee := range n.callees {
		if callee.isFunctionOf(frame) {
			return callee
		}
	}
	callee := &callNode{frame: frame}
	n.callees = append(n.callees, callee)
	return callee
}

// listCallees returns the callees whose value is at least minValue, largest first.
func (n *callNode) listCallees(minValue int64) []*callNode {
	callees := slices.DeleteFunc(slices.Clone(n.callees), func(callee *callNode) bool { return callee.value < minValue })
	slices.SortStableFunc(callees, func(a, b *callNode) int { return cmp.Compare(b.value, a.value) })
	return callees
}

// lineCost is the cost of a line of user code.
type lineCost struct {
	frame *Frame
	// self counts the samples in which this is the innermost line of user code, so it includes the
	// line's library calls. total counts the samples that contain the line.
	self, total int64
	// lastSample is the last sample that total includes. A recursive stack contains a line repeatedly.
	lastSample *sample
}

// listLineCosts returns the cost of each line of user code, in descending order of self.
func (p *Profile) listLineCosts() []*lineCost {
	var costs []*lineCost
	costsByLine := map[Frame]*lineCost{}
	for _, s := range p.samples {
		var innermost *lineCost
		for _, frame := range s.stack {
			if !frame.isUserCode() {
				continue
			}
			key := Frame{File: frame.File, Line: frame.Line, Source: frame.Source}
			if costsByLine[key] == nil {
				costsByLine[key] = &lineCost{frame: frame}
				costs = append(costs, costsByLine[key])
			}
			innermost = costsByLine[key]
			if innermost.lastSample != s {
				innermost.lastSample = s
				innermost.total += s.values[p.valueIndex]
			}
		}
		if innermost != nil {
			innermost.self += s.values[p.valueIndex]
		}
	}
	slices.SortStableFunc(costs, func(a, b *lineCost) int {
		return cmp.Or(cmp.Compare(b.self, a.self), cmp.Compare(b.total, a.total))
	})
	return costs
}
