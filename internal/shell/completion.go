package shell

import (
	"context"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/wire"
	"gotestcell/magic"
)

// Complete returns the completions at the byte offset: Go, a magic, its arguments, or a path.
func (sh *Shell) Complete(ctx context.Context, code string, offset int) complete.Completions {
	if len(code) > parse.MaxBytes {
		return complete.Completions{Start: offset}
	}
	draft := cellsyntax.ParseDraft(code, magic.Resolve)
	cursor := draft.LocateCursor(offset)
	if cursor.InMagic && cursor.Before != "" {
		return sh.completeMagic(ctx, cursor.Before).GetCompletions(offset)
	}
	if draft.HasTextBody {
		return sh.completePath(ctx, getLastWord(code[:offset]), false).GetCompletions(offset)
	}
	// Blank the question marks of a ?name query.
	subject := strings.TrimLeft(draft.GoCode, "?")
	source := parse.BlankText(strings.TrimSuffix(draft.GoCode, subject)) + subject
	if endState := parse.ScanToEnd(source[:offset]); endState.Literal == token.STRING && !endState.IsInImport() {
		prefix := source[endState.LiteralStart+1 : offset]
		if keys := sh.completeMapKey(ctx, sh.getDraftNamespace(draft), source[:endState.LiteralStart+1], prefix); keys != nil {
			completions := keys.GetCompletions(offset)
			completions.SuffixLength = max(0, len(keySuffixPattern.FindString(source[offset:]))-len(`"]`))
			return completions
		}
		return sh.completePath(ctx, prefix, false).GetCompletions(offset)
	}
	// A lone hyphen in a magic's Go argument may start an option.
	if cursor.Command != nil && len(magic.Lookup(cursor.Command.Name).Options) > 0 && getLastWord(cursor.Before) == "-" {
		return sh.completeMagic(ctx, cursor.Before).GetCompletions(offset)
	}
	return complete.FindCompletions(sh.getDraftNamespace(draft), sh.newPackageIndex(), source, offset)
}

func getLastWord(text string) string { return text[strings.LastIndexAny(text, " \t\n(),=\"'<>|")+1:] }

// completeMagic completes the last word of line, which is a magic line up to the cursor.
func (sh *Shell) completeMagic(ctx context.Context, line string) *complete.Collector {
	word := getLastWord(line)
	matches := complete.NewCollector(word)
	row := &magic.Magic{}
	if command, err := magic.Resolve(strings.TrimSpace(line)); err == nil {
		row = magic.Lookup(command.Name)
	}
	isPath := row.Argument == magic.FileArgument || row.Argument == magic.DirectoryArgument
	switch {
	case row.Argument == magic.ShellArgument:
		return sh.completePath(ctx, strings.TrimPrefix(word, row.Name), false)
	case word == line || row.Argument == magic.MagicArgument:
		for _, candidate := range magic.Table() {
			name := candidate.Name
			if word != line && !strings.HasPrefix(word, "%") {
				name = strings.TrimLeft(name, "%")
			}
			matches.Add(complete.Match{Text: name, Kind: "magic", Signature: candidate.Usage})
		}
	case row.Argument == magic.NameArgument || strings.Count(line, "(") > strings.Count(line, ")"):
		for _, def := range magic.ListDefinitions(sh.Session.Namespace()) {
			matches.Add(complete.Match{Text: def.Name, Kind: "instance", Signature: complete.FormatSignature(def.Object)})
		}
	case row.Argument == magic.VariableArgument:
		environment, _ := sh.Session.Configure(ctx, wire.Environment{}) // the next cell reports a worker exit
		for _, entry := range environment.Env {
			name, _, _ := strings.Cut(entry, "=")
			matches.Add(complete.Match{Text: name, Kind: "instance"})
		}
	case isPath && !strings.HasPrefix(word, "-"):
		return sh.completePath(ctx, word, row.Argument == magic.DirectoryArgument)
	default:
		for _, option := range row.Options {
			matches.Add(complete.Match{Text: option, Kind: "keyword"})
		}
	}
	return matches
}

// completePath completes the last element of path.
func (sh *Shell) completePath(ctx context.Context, path string, directoriesOnly bool) *complete.Collector {
	dir, prefix := filepath.Split(path)
	matches := complete.NewCollector(prefix)
	dir, err := magic.ResolvePath(ctx, sh.Session, dir)
	if err != nil {
		return matches
	}
	entries, _ := os.ReadDir(dir) // most string literals are not paths
	for _, entry := range entries {
		name := entry.Name()
		isDir := entry.IsDir()
		if entry.Type()&os.ModeSymlink != 0 {
			info, err := os.Stat(filepath.Join(dir, name))
			isDir = err == nil && info.IsDir()
		}
		if isDir {
			name += "/"
		}
		isHidden := prefix == "" && name[0] == '.'
		if (isDir || !directoriesOnly) && !isHidden {
			matches.Add(complete.Match{Text: name, Kind: "path"})
		}
	}
	return matches
}
