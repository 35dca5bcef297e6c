package testcomm

import (
	"cmp"
	"context"
	"time"

	"gotestcell/internal/nbexec"
	"gotestcell/testrunner"
)

func (x *requestContext) runTests(ctx context.Context) error {
	if x.runner.IsPreparing() {
		return errBusy
	}
	selection := testrunner.Selection{Run: x.Run, Race: x.Race}
	var err error
	selection.Timeout, err = time.ParseDuration(cmp.Or(x.Timeout, "0"))
	if err != nil {
		return newError(BadRequest, "%v", err)
	}
	if err := cmp.Or(x.ApplyTo(&selection), selection.Validate()); err != nil {
		return newError(BadRequest, "%v", err)
	}
	file, target, err := x.findCell()
	if err != nil {
		return err
	}
	if !x.hasOwnTests(target) && !x.hasTestFile(target) {
		return newError(NoTests, "%s has no tests", nbexec.FormatCellName(target))
	}
	status := Status{Header: x.newReplyHeader(StatusType), CellID: cmp.Or(target.ID, x.CellID), Status: "running"}
	if err := x.comm.Send(status); err != nil {
		return err
	}
	x.runner.Shell.TestRunner().TakeCoverage() // discards that of an earlier cell
	result, reruns, err := x.runner.RunTests(ctx, x.sink, file, target, selection)
	x.hasChanges = x.hasChanges || len(reruns) > 0
	if err == nil && len(result.Tests) == 0 {
		err = newError(NoTests, "%s has no tests that match %q", nbexec.FormatCellName(target), cmp.Or(x.Run, "."))
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		err = x.comm.Send(x.newErrorReply(err))
	} else {
		result.CellID = status.CellID
		err = x.comm.Send(Results{Header: x.newReplyHeader(ResultsType), Result: result, Reran: reruns, Coverage: x.runner.Shell.TestRunner().TakeCoverage()})
	}
	status.Status = "done"
	return cmp.Or(err, x.comm.Send(status))
}
