package export

import (
	"cmp"
	"fmt"
	"go/types"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/upstream"
)

// An entity is a declaration or an import of the exported package. Code refers to it by a placeholder,
// because its name is assigned last.
type entity struct {
	id int
	// preferredName is its name in the notebook, and name its name in the exported package.
	preferredName, name string
	// path is set for an import.
	path string
	// owner is the type of a method.
	owner *entity
	// code is the declaration, and cell the cell that it comes from.
	code string
	cell *upstream.RecordedCell
	// offset orders the declarations of a cell. Generated declarations come last.
	offset int
	// rank is the priority for preferredName: the notebook's latest declaration, then a testcell's,
	// then a generated one.
	rank int
	// mayBeShadowed is true if it is referenced where a local name could shadow it.
	mayBeShadowed bool
	// forTests is set if only tests are known to need it.
	forTests bool
	versions []funcVersion
}

const (
	rankGenerated = iota - 2
	rankPrivate
)

// formatPlaceholder returns the placeholder of n. It is delimited by NUL, which Go source cannot
// contain.
func (n *entity) formatPlaceholder() string { return "\x00" + strconv.Itoa(n.id) + "\x00" }

var placeholderPattern = regexp.MustCompile("\x00(\\d+)\x00")

// A symbolTable holds all entities, in order of first reference.
type symbolTable struct {
	entities []*entity
	byKey    map[string]*entity
	// locals are the names that are declared in local scopes, and predeclared the names of the
	// universe scope that are used.
	locals, predeclared map[string]bool
}

// internEntity returns the entity that key identifies, and whether it was created by this call.
func (s *symbolTable) internEntity(key, preferredName string) (*entity, bool) {
	if cached := s.byKey[key]; cached != nil {
		return cached, false
	}
	created := &entity{id: len(s.entities), preferredName: preferredName, rank: rankGenerated, offset: math.MaxInt}
	s.entities = append(s.entities, created)
	s.byKey[key] = created
	return created, true
}

func (s *symbolTable) lookupPlaceholder(placeholder string) *entity {
	id, _ := strconv.Atoi(strings.Trim(placeholder, "\x00"))
	return s.entities[id]
}

// findReferences returns the entities that code refers to.
func (s *symbolTable) findReferences(code string) (found []*entity) {
	for _, placeholder := range placeholderPattern.FindAllString(code, -1) {
		found = append(found, s.lookupPlaceholder(placeholder))
	}
	return found
}

// importPackage returns the placeholder of the package at path. Its preferred name is the first
// localName given.
func (s *symbolTable) importPackage(path, localName string) string {
	pkg, _ := s.internEntity("import "+path, localName)
	pkg.path = path
	pkg.mayBeShadowed = pkg.mayBeShadowed || pkg.preferredName != localName
	return pkg.formatPlaceholder()
}

// assignNames gives each entity a unique name.
func (s *symbolTable) assignNames() {
	usedNames := map[string]bool{"main": true, "init": true}
	formatKey := func(n *entity, name string) string {
		if n.owner != nil {
			return n.owner.formatPlaceholder() + name
		}
		return name
	}
	byRank := slices.Clone(s.entities)
	slices.SortStableFunc(byRank, func(a, b *entity) int { return cmp.Compare(b.rank, a.rank) })
	for _, n := range byRank {
		// Generated code uses the predeclared types and zero values.
		_, isFunc := types.Universe.Lookup(n.preferredName).(*types.Builtin)
		shadows := n.owner == nil && (s.predeclared[n.preferredName] || (types.Universe.Lookup(n.preferredName) != nil && !isFunc))
		if n.preferredName == "_" || (!usedNames[formatKey(n, n.preferredName)] && !shadows && (!n.mayBeShadowed || !s.locals[n.preferredName])) {
			n.name = n.preferredName
			usedNames[formatKey(n, n.preferredName)] = true
		}
	}
	for _, n := range s.entities {
		for i := 1; n.name == ""; i++ {
			if name := n.formatAlternativeName(i); !usedNames[formatKey(n, name)] && !s.locals[name] {
				n.name = name
				usedNames[formatKey(n, name)] = true
			}
		}
	}
}

// formatAlternativeName returns the ith candidate name for an entity whose preferred name is
// unavailable.
func (n *entity) formatAlternativeName(i int) string {
	switch {
	case n.path != "":
		return strings.TrimSuffix(fmt.Sprintf("%spkg%d", n.preferredName, i), "1")
	case strings.HasPrefix(n.preferredName, "Example") && n.forTests:
		return fmt.Sprintf("%s_v%d", n.preferredName, i)
	}
	return fmt.Sprintf("%sV%d", n.preferredName, i)
}

// expandPlaceholders replaces the placeholders in code by the assigned names.
func (s *symbolTable) expandPlaceholders(code string) string {
	return placeholderPattern.ReplaceAllStringFunc(code, func(placeholder string) string { return s.lookupPlaceholder(placeholder).name })
}
