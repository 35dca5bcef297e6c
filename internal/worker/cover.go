package worker

import (
	"context"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
)

func takeCoverage(context.Context, wire.None) (map[string][]int, error) {
	return rt.TakeCoverage(), nil
}
