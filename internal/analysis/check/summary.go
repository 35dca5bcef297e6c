package check

import "cmp"

// Summarize speeds up lookups in n and its forks, after which n and its ancestors must not change.
//
// Static analysis keeps a fork for each cell, so a lookup would visit one layer per cell. A summary is
// one layer with the changes of several. Summaries are merged as in a binary counter, so a chain of k
// forks has O(log k) layers to visit, and O(k log k) entries.
func (n *Namespace) Summarize() {
	if n.summary != nil || n.parent == nil {
		return
	}
	summary := n.Fork()
	summary.summarizedCount = 1
	for summary.parent.parent != nil {
		layer := summary.parent.getLayer()
		if layer.summarizedCount > summary.summarizedCount {
			break
		}
		summary.absorbLayer(layer)
	}
	n.summary = summary
}

// absorbLayer adds the entries of layer, which is next in n's lookup order, and then skips it.
func (n *Namespace) absorbLayer(layer *Namespace) {
	for key, def := range layer.defs {
		if _, isShadowed := n.defs[key]; !isShadowed {
			n.defs[key] = def
		}
	}
	for name, def := range layer.typeDefs {
		n.typeDefs[name] = cmp.Or(n.typeDefs[name], def)
	}
	for key, referrers := range layer.dependents {
		for referrer := range referrers {
			n.addDependent(key, referrer)
		}
	}
	n.summarizedCount += layer.summarizedCount
	n.parent = layer.parent
}

// getLayer returns the namespace whose entries and parent a lookup uses in place of n's.
func (n *Namespace) getLayer() *Namespace {
	if n != nil && n.summary != nil {
		return n.summary
	}
	return n
}
