package jupyter

import (
	"context"

	"gotestcell/internal/output"
	"gotestcell/internal/shell"
	"gotestcell/kernel"
)

var protocolCompleteness = map[shell.Completeness]kernel.Completeness{
	shell.Complete: kernel.Complete, shell.Incomplete: kernel.Incomplete, shell.Invalid: kernel.Invalid,
}

// IsComplete implements kernel.Handler.
func (h Handler) IsComplete(code string) (kernel.Completeness, string) {
	status, indent := shell.CheckCompleteness(code)
	return protocolCompleteness[status], indent
}

// Complete implements kernel.Handler.
func (h Handler) Complete(ctx context.Context, code string, cursor int) (kernel.Completions, error) {
	result := h.Shell.Complete(ctx, code, cursor)
	completions := kernel.Completions{Start: result.Start, End: cursor + result.SuffixLength}
	for _, match := range result.Matches {
		completions.Matches = append(completions.Matches, kernel.Match{Text: match.Text, Type: match.Kind, Signature: match.Signature})
	}
	return completions, nil
}

// Inspect implements kernel.Handler.
func (h Handler) Inspect(ctx context.Context, code string, cursor, detail int) (output.Bundle, error) {
	if text := h.Shell.Inspect(ctx, code, cursor, detail); text != "" {
		return output.Text(text), nil
	}
	return output.Bundle{}, nil
}
