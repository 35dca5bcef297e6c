package kernelspec

import (
	"context"
	"errors"
	"fmt"

	"gotestcell/internal/toolchain"
)

// diagnoseInternals runs the self-check of a built worker, and reports which linker cells use.
func diagnoseInternals(tools *toolchain.Toolchain) []Finding {
	if !tools.Status().Built {
		return nil
	}
	result, err := tools.RunSelfCheck(context.Background())
	if err != nil {
		return []Finding{{Subject: "self-check", Found: err.Error(), Fix: testedGoFix}}
	}
	findings := []Finding{{Subject: "self-check", Found: fmt.Sprint(result.CheckCount, " checks of Go's internals passed")}}
	if tools.CanCompile() == nil {
		findings = append(findings, diagnoseLinker(result))
	}
	return findings
}

const testedGoFix = "Use " + toolchain.NewestTestedGo + ", the newest tested release, or upgrade gotestcell."

func diagnoseLinker(result toolchain.SelfCheckResult) Finding {
	finding := Finding{Subject: "linker", Found: "built-in"}
	switch {
	case result.LinkFallback != nil:
		finding.Found = "fallback to the slow system linker: " + result.LinkFallback.Error()
		if !errors.Is(result.LinkFallback, errors.ErrUnsupported) {
			finding.Optional = true
			finding.Fix = "Compiled cells work, but each takes longer to start."
		}
	case result.LastCellFallback != "":
		finding.Found += "; the last cell that fell back to the slow system linker did so because: " + result.LastCellFallback
	}
	return finding
}
