package check

import (
	"fmt"
	"strings"
)

// wellKnownPackages maps the names of widely used non-standard packages to their import paths.
var wellKnownPackages = map[string]string{
	"constraints": "golang.org/x/exp/constraints",
	"errgroup":    "golang.org/x/sync/errgroup",
	"semaphore":   "golang.org/x/sync/semaphore",
	"rate":        "golang.org/x/time/rate",
	"language":    "golang.org/x/text/language",
	"cases":       "golang.org/x/text/cases",
	"bcrypt":      "golang.org/x/crypto/bcrypt",
	"cmp":         "github.com/google/go-cmp/cmp",
	"cmpopts":     "github.com/google/go-cmp/cmp/cmpopts",
	"mock":        "github.com/stretchr/testify/mock",
	"suite":       "github.com/stretchr/testify/suite",
	"yaml":        "gopkg.in/yaml.v3",
	"decimal":     "github.com/shopspring/decimal",
	"lo":          "github.com/samber/lo",
	"dataframe":   "github.com/go-gota/gota/dataframe",
	"series":      "github.com/go-gota/gota/series",
	"floats":      "gonum.org/v1/gonum/floats",
	"mat":         "gonum.org/v1/gonum/mat",
	"stat":        "gonum.org/v1/gonum/stat",
	"distuv":      "gonum.org/v1/gonum/stat/distuv",
	"plot":        "gonum.org/v1/plot",
	"plotter":     "gonum.org/v1/plot/plotter",
	"plotutil":    "gonum.org/v1/plot/plotutil",
	"vg":          "gonum.org/v1/plot/vg",
	"charts":      "github.com/go-echarts/go-echarts/v2/charts",
	"gonbui":      "github.com/janpfeifer/gonb/gonbui",
}

// formatImportHint names the import that would define name, an undefined identifier or qualified
// identifier. It returns "" if none is known.
func (r *checker) formatImportHint(name string) string {
	packageName, member, isQualified := strings.Cut(name, ".")
	choice, isQualifier := r.importChoices[packageName]
	if !isQualifier {
		return ""
	}
	for _, path := range r.ns.packages.StdPackages(packageName) {
		if isQualified && path != choice.path && r.countMembers(path, []string{member}) > 0 {
			return fmt.Sprintf(" (%s is %q here; %q has %s: import it, under another name to use both)", packageName, choice.path, path, member)
		}
	}
	switch path := wellKnownPackages[packageName]; {
	case path == "" || path == choice.path:
		return ""
	case isQualified:
		return fmt.Sprintf(" (%s is %q here; for the other package of that name, add import %q)", packageName, choice.path, path)
	default:
		return fmt.Sprintf(" (for the package, add import %q)", path)
	}
}
