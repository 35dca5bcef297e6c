package testcomm

import (
	"context"
	"errors"
	"go/scanner"

	"gotestcell/internal/cellsyntax"
	"gotestcell/magic"
)

func (x *requestContext) formatSource(context.Context) error {
	if x.Source == nil {
		return newError(BadRequest, "%s needs a source", FormatSource)
	}
	formatted, err := cellsyntax.Format(*x.Source, magic.Resolve)
	if errs, isSyntaxError := errors.AsType[scanner.ErrorList](err); isSyntaxError {
		return newError(BadRequest, "line %d: %s", errs[0].Pos.Line, errs[0].Msg)
	} else if err != nil {
		return err
	}
	return x.comm.Send(FormattedSource{Header: x.newReplyHeader(FormattedType), Source: formatted})
}

func (x *requestContext) checkSource(context.Context) error {
	if x.Source == nil {
		return newError(BadRequest, "%s needs a source", CheckSource)
	}
	reply := Diagnostics{Header: x.newReplyHeader(DiagnosticsType), Diagnostics: []Diagnostic{}}
	for _, entry := range x.shell.ListCompileErrors(*x.Source) {
		reply.Diagnostics = append(reply.Diagnostics, Diagnostic{Line: entry.Pos.Line, Column: entry.Pos.Column, Message: entry.Msg})
	}
	if len(reply.Diagnostics) == 0 {
		x.shell.CompileDraft(*x.Source)
	}
	return x.comm.Send(reply)
}
