package shell

import (
	"context"
	"fmt"
	"strings"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/output"
	"gotestcell/magic"
)

// visitQuery shows help in the front end's pager or, if there is none, on standard output.
func (e *execution) visitQuery(ctx context.Context, query *cellsyntax.Query) error {
	text, err := e.shell.describeSubject(ctx, query)
	if err != nil {
		return err
	}
	if e.request.Page != nil && query.Subject != "" {
		e.request.Page(output.Text(text))
	} else {
		e.shell.Session.Sink().Stream(output.Stdout, text)
	}
	return nil
}

func (sh *Shell) describeSubject(ctx context.Context, query *cellsyntax.Query) (string, error) {
	if query.Subject == "" || strings.HasPrefix(query.Subject, "%") {
		return magic.FormatHelp(query.Subject)
	}
	text := sh.newDescriber(ctx, query.ShowSource).DescribeExpression(sh.Session.Namespace(), query.Subject)
	if text == "" {
		return "", fmt.Errorf("no help: undefined name %q", query.Subject)
	}
	return sh.Session.Demangle(text), nil
}
