package snapshot

import "math/bits"

// pageSize trades the bitmap that a small set allocates against the map entries of a large range.
const pageSize = 8 << 10

// page has a bit for each byte.
type page [pageSize / 64]uint64

// fullPage is shared by all pages that were added whole, so large arrays need no bitmap.
var fullPage = func() *page {
	var p page
	for i := range p {
		p[i] = ^uint64(0)
	}
	return &p
}()

// addressSet is a set of addresses, stored as a sparse bitmap. It is untyped, so a pointer to a field,
// the enclosing struct and overlapping slices all identify the same memory. The zero value is empty.
type addressSet struct {
	pages map[uintptr]*page

	cachedPage *page // consecutive lookups are usually in the same page
	cachedBase uintptr
	from, to   uintptr // the latest long range, since many slices may share one array
}

func (c *addressSet) isEmpty() bool { return len(c.pages) == 0 }

func (c *addressSet) getPage(base uintptr) *page {
	if c.cachedPage == nil || c.cachedBase != base {
		c.cachedPage = c.pages[base]
		c.cachedBase = base
	}
	return c.cachedPage
}

// addRange adds [from, to), and returns the smallest range that contains all newly added addresses.
func (c *addressSet) addRange(from, to uintptr) (first, end uintptr) {
	if c.pages == nil {
		c.pages = map[uintptr]*page{}
	}
	address := from
	stop := to
	if c.from <= from && from < c.to {
		address = c.to
	}
	if c.from < to && to <= c.to {
		stop = c.from
	}
	if address < stop && to-from > pageSize {
		c.from = from
		c.to = to
	}
	for address < stop {
		base := address &^ (pageSize - 1)
		limit := min(stop, base+pageSize)
		if lo, hi := c.addInPage(base, address, limit); lo < hi {
			if end == 0 {
				first = lo
			}
			end = hi
		}
		address = limit
	}
	return first, end
}

func (c *addressSet) addInPage(base, from, to uintptr) (first, end uintptr) {
	p := c.getPage(base)
	switch {
	case p == fullPage:
		return 0, 0
	case p == nil && to-from == pageSize:
		c.pages[base] = fullPage
		return from, to
	case p == nil:
		p = new(page)
		c.pages[base] = p
	}
	for address := from &^ 63; address < to; address += 64 {
		word := &p[(address-base)/64]
		if unvisited := makeRangeMask(address, from, to) &^ *word; unvisited != 0 {
			*word |= unvisited
			if end == 0 {
				first = address + uintptr(bits.TrailingZeros64(unvisited))
			}
			end = address + uintptr(bits.Len64(unvisited))
		}
	}
	return first, end
}

// makeRangeMask returns a bit for each of the 64 addresses from address that is in [from, to).
func makeRangeMask(address, from, to uintptr) uint64 {
	return ^uint64(0) << (max(from, address) - address) & (^uint64(0) >> (address + 64 - min(to, address+64)))
}

// overlapsRange reports whether the set contains any address in [from, to).
func (c *addressSet) overlapsRange(from, to uintptr) bool {
	return c.pages != nil && c.searchRange(from, to) // small enough to be inlined
}

func (c *addressSet) searchRange(from, to uintptr) bool {
	for base := from &^ (pageSize - 1); base < to; base += pageSize {
		p := c.getPage(base)
		for address := max(base, from&^63); p != nil && address < min(to, base+pageSize); address += 64 {
			if p[(address-base)/64]&makeRangeMask(address, from, to) != 0 {
				return true
			}
		}
	}
	return false
}

func (c *addressSet) contains(address uintptr) bool {
	return c.pages != nil && c.searchRange(address, address+1)
}

func (c *addressSet) overlapsObject(o object) bool { return c.overlapsRange(o.start(), o.end()) }

// intersects reports whether the two sets have an address in common.
func (c *addressSet) intersects(other *addressSet) bool {
	if len(other.pages) < len(c.pages) {
		c, other = other, c
	}
	for base, p := range c.pages {
		q := other.pages[base]
		for i := 0; q != nil && i < len(p); i++ {
			if p[i]&q[i] != 0 {
				return true
			}
		}
	}
	return false
}

// addSet adds the addresses of other. The sets share no mutable page afterwards.
func (c *addressSet) addSet(other *addressSet) {
	if c.pages == nil {
		c.pages = map[uintptr]*page{}
	}
	c.cachedPage = nil
	for base, q := range other.pages {
		p := c.pages[base]
		if p == fullPage || q == fullPage {
			c.pages[base] = fullPage
			continue
		}
		if p == nil {
			p = new(page)
			c.pages[base] = p
		}
		for i := range p {
			p[i] |= q[i]
		}
	}
}

// computeIntersection returns the addresses that both sets contain.
func (c *addressSet) computeIntersection(other *addressSet) *addressSet {
	result := &addressSet{pages: map[uintptr]*page{}}
	for base, p := range c.pages {
		var common page
		q := other.pages[base]
		for i := 0; q != nil && i < len(p); i++ {
			common[i] = p[i] & q[i]
		}
		if common != (page{}) {
			result.pages[base] = &common
		}
	}
	return result
}

// addUnvisited adds o, and returns the smallest range of its elements that contains all newly added
// addresses.
func (c *addressSet) addUnvisited(o object) (unvisited object, ok bool) {
	// Most values of a pointer graph have all their bits in one word, of the page of the previous value.
	if offset := o.start() - c.cachedBase; o.count == 1 && offset < pageSize && offset%64+o.info.size <= 64 && c.cachedPage != nil {
		mask := (uint64(1)<<o.info.size - 1) << (offset % 64)
		word := &c.cachedPage[offset/64]
		isNew := *word&mask != mask
		if isNew { // fullPage is shared, and must not be written
			*word |= mask
		}
		return o, isNew
	}
	first, end := c.addRange(o.start(), o.end())
	if first == end || o.count == 1 {
		return o, first != end
	}
	size := o.info.size
	return o.slice(int((first-o.start())/size), int((end-o.start()+size-1)/size)), true
}
