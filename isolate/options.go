package isolate

import (
	"errors"
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/sliceset"
	"gotestcell/internal/suggest"
)

// Options are the arguments of %%testcell.
type Options struct {
	Verbose, DryRun, Debug, NoReturn, NoGlobals, Skip, Banner, Shared, Override bool

	Inputs, Outputs []string
}

// Words are the keywords of the boolean options, in the order of flagPointers.
var Words = []string{"noglobals", "verbose", "dryrun", "debug", "noreturn", "skip", "banner", "shared", "override"}

func (o *Options) flagPointers() []*bool {
	return []*bool{&o.NoGlobals, &o.Verbose, &o.DryRun, &o.Debug, &o.NoReturn, &o.Skip, &o.Banner, &o.Shared, &o.Override}
}

// NewNamespace returns the fork of notebook in which a testcell is checked. id prefixes its private keys.
func (o *Options) NewNamespace(notebook *check.Namespace, id string) *check.Namespace {
	return notebook.NewIsolatedScope(check.IsolatedScope{
		ID: id, Outputs: o.Outputs, HidesParent: o.NoGlobals, Inputs: o.Inputs, Overrides: o.Override, RollsBackProcess: !o.Shared,
	})
}

var nameListPattern = regexp.MustCompile(`(->\s*)?\(([^()]*)\)`)

// ParseOptions parses keywords and (inputs)->(outputs), in any order.
func ParseOptions(line string) (Options, error) {
	var o Options
	line, _, _ = strings.Cut(line, "//")
	for _, list := range nameListPattern.FindAllStringSubmatch(line, -1) {
		names := &o.Inputs
		listKind := "inputs"
		if list[1] != "" {
			names = &o.Outputs
			listKind = "outputs"
		}
		if *names != nil {
			return o, fmt.Errorf("there are two lists of %s; write them as (a, b)->(c, d)", listKind)
		}
		*names = []string{}
		for _, name := range strings.Fields(strings.ReplaceAll(list[2], ",", " ")) {
			if !token.IsIdentifier(name) || (name == "_" && listKind == "outputs") {
				return o, fmt.Errorf("%q cannot be one of the %s: expected an identifier", name, listKind)
			}
			*names = sliceset.Add(*names, name)
		}
	}
	words := nameListPattern.ReplaceAllString(line, " ")
	if strings.ContainsAny(words, "()") || strings.Contains(words, "->") {
		return o, errors.New("inputs and outputs are written as (a, b)->(c, d), (a) or ->(c)")
	}
	for _, word := range strings.Fields(words) {
		index := slices.Index(Words, word)
		if index < 0 {
			return o, fmt.Errorf("unknown option %q%s; the options are %s", word, suggest.Hint(word, Words), strings.Join(Words, ", "))
		}
		*o.flagPointers()[index] = true
	}
	return o, nil
}
