package isolate

import (
	"go/constant"

	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// encodeWritePaths returns wire.SaveRequest.Paths for code that assigns the variables of uses, and
// otherwise writes only paths. It returns nil if paths is empty. An index that a group of background can write
// counts as unknown.
func encodeWritePaths(paths []effects.WritePath, uses []effects.Use, background []wire.GroupAccess) (encoded []wire.WritePath) {
	if len(paths) == 0 {
		return nil
	}
	for _, use := range uses {
		if use.Access&effects.Assign != 0 {
			encoded = append(encoded, wire.WritePath{Root: session.Variable(use.Var)})
		}
	}
	for _, path := range paths {
		steps := make([]wire.PathStep, len(path.Steps))
		for i, step := range path.Steps {
			if step.Var != nil && hasExclusiveAccess(background, step.Var.Storage.ID) {
				step.Var = nil
			}
			steps[i] = encodePathStep(step)
		}
		encoded = append(encoded, wire.WritePath{Root: session.Variable(path.Var), Steps: steps})
	}
	return encoded
}

func encodePathStep(step effects.PathStep) wire.PathStep {
	encoded := wire.PathStep{Field: step.Field, IsIndex: step.IsIndex}
	if step.Var != nil {
		encoded.Variable = new(session.Variable(step.Var))
	}
	switch value := constant.Val(step.Constant).(type) {
	case int64:
		encoded.Integer = &value
	case string:
		encoded.Text = &value
	}
	return encoded
}
