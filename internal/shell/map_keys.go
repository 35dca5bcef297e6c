package shell

import (
	"context"
	"regexp"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// selectorSyntax matches a field or a string key, and captures it, or matches a type assertion.
const selectorSyntax = `\.([\pL_][\pL\d_]*)|\[("(?:[^"\\]|\\.)*")\]|\.\([^()]*\)`

var selectorPattern = lazyregexp.New(selectorSyntax)

// indexedNamePattern captures the variable and the selectors in code that ends as name.field["key"][" does.
var indexedNamePattern = lazyregexp.New(`(?:^|[^\pL\d_.])([\pL_][\pL\d_]*)((?:` + selectorSyntax + `)*)\[\s*"$`)

// keySuffixPattern matches the rest of a key, up to its closing quote and bracket.
var keySuffixPattern = regexp.MustCompile(`^(?:[^"\\\n\[]|\\.)*"\]`)

// completeMapKey completes prefix, the text of a string literal whose opening quote ends before, with
// the keys of the notebook map that it indexes. It returns nil if the operand does not start with a notebook variable.
func (sh *Shell) completeMapKey(ctx context.Context, ns *check.Namespace, before, prefix string) *complete.Collector {
	match := indexedNamePattern().FindStringSubmatch(before)
	if match == nil {
		return nil
	}
	def := ns.Lookup(match[1])
	if def == nil || def.Kind != check.Var || def.Err != nil {
		return nil
	}
	var path []string
	for _, selector := range selectorPattern().FindAllStringSubmatch(match[2], -1) {
		if key, err := strconv.Unquote(selector[2]); err == nil {
			path = append(path, key)
		} else if selector[1] != "" {
			path = append(path, selector[1])
		}
	}
	keyPrefix, _ := strconv.Unquote(`"` + prefix + `"`) // an incomplete escape selects every key
	request := wire.MapKeysRequest{Root: session.Variable(def), Path: path, Prefix: keyPrefix, Concurrent: sh.Session.ConcurrentVariables()}
	keys, _ := sh.Session.Worker().ListMapKeys(ctx, request) // the next cell reports a worker exit
	matches := complete.NewCollector(prefix)
	for _, key := range keys {
		quoted := strconv.Quote(key)
		matches.Add(complete.Match{Text: quoted[1 : len(quoted)-1], Kind: "instance"})
	}
	return matches
}
