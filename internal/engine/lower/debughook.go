package lower

import (
	"fmt"
	"strings"

	rtpackage "gotestcell/internal/rt"
)

// The hooks would keep a small function from being inlined. So the calls of package rt in their unlikely branches have
// negative inlining costs; see linker.PrepareRuntime. The compiler rejects a function whose total is negative, and ignores dead
// code. So each offset is a lower bound, and is next to the code that it offsets.

// These are inlining costs.
const (
	// frameVarsCost is that of formatDeclaration, and resultVarCost that of one variable of formatResultVars.
	frameVarsCost, resultVarCost = 8, 7
	// flagCost is that of the test of a flag.
	flagCost = 5
	// newCopyCost is that of a call of rt.NewCopy.
	newCopyCost = 8
	// termCost is that of a term of a precondition.
	termCost = 4
	// pushCost is that of formatPush, without its operands.
	pushCost = 24
)

var (
	frameVar = makeTempName("frame", 0)
	// noFrameVar is nil, which a local can shadow.
	noFrameVar = makeTempName("noFrame", 0)
	// frameHeader is the *rt.Frame of frameVar.
	frameHeader = "&" + frameVar + ".Frame"
	// topStore makes frameVar the innermost frame.
	topStore = fmt.Sprintf("%s.SetTop(%s); ", rt, frameHeader)
)

// frameLayout describes the frames of one function. It is complete when the function's hooks are emitted.
type frameLayout struct {
	// id is the rt.Function.ID, and flags the name of the array of its Flags.
	id              uint64
	typeName, flags string
	// isSmall is true if the function might be inlined without its hooks.
	isSmall bool
	// defersLeave is true if the frame is pushed on entry, and popped by a deferred call.
	defersLeave bool
}

// A debugHook precedes a statement, or the condition or the post statement of a loop. It is zero if there is none.
type debugHook struct {
	layout *frameLayout
	site   int
	// stores bring the frame up to date. needsPush is true if it may not have been pushed.
	stores    []string
	needsPush bool
	// testsFlag is true if the hook tests the flag of its site.
	testsFlag bool
	// isLazy is true if the hook updates the frame only if that flag is set, or precondition is false.
	isLazy       bool
	precondition precondition
	isElseIf     bool
}

// formatHook returns the statements of hook. The compiler lays out a branch that rejoins the usual path in line, so each one costs
// a jump. The usual path of a hook passes at most one, and in a traced copy none unless it pushes the frame.
func (e *emitter) formatHook(hook debugHook) string {
	layout := hook.layout
	if layout == nil {
		return ""
	}
	cost := rtpackage.HookCostUnit*len(hook.stores) + termCost*len(hook.precondition.terms)
	if hook.site == 0 {
		cost += frameVarsCost + resultVarCost*e.results.Len()
	}
	var conditions []string
	if hook.testsFlag && !e.isInTracedCopy {
		conditions = append(conditions, fmt.Sprintf("%s[%d].IsSet", layout.flags, hook.site))
		cost += flagCost
	}
	if len(hook.precondition.terms) > 0 {
		conditions = append(conditions, "!("+e.formatPrecondition(hook.precondition)+")")
	}
	stores := strings.Join(hook.stores, "")
	hit := fmt.Sprintf("%s%s.Hit(%s, %d); ", layout.formatCostOffset(cost), rt, frameHeader, hook.site)
	if hook.isLazy {
		if len(conditions) == 0 {
			return ""
		}
		if hook.needsPush {
			stores = layout.formatEnter(0) + stores
		}
		if e.isInTracedCopy {
			hit += e.formatFailure(hook.precondition)
		}
		return fmt.Sprintf("if %s { %s%s }; ", strings.Join(conditions, " || "), stores, hit)
	}
	flagTest := ""
	if len(conditions) > 0 {
		flagTest = fmt.Sprintf("if %s { %s}; ", conditions[0], hit)
	}
	siteStore := formatSiteStore(hook.site)
	if !hook.needsPush {
		return stores + flagTest + siteStore
	}
	enter := layout.formatEnter(pushCost + flagCost*len(conditions) + rtpackage.HookCostUnit*len(hook.stores))
	return layout.formatPush(conditions, stores+siteStore, enter+stores+flagTest+siteStore)
}

func formatSiteStore(site int) string { return fmt.Sprintf("%s.Site = %d; ", frameVar, site) }

// formatCostOffset returns calls that offset at most cost, if that can make the function inlinable.
func (l *frameLayout) formatCostOffset(cost int) string {
	if !l.isSmall {
		return ""
	}
	return strings.Repeat(rt+".OffsetHookCost(); ", cost/rtpackage.HookCostUnit)
}

func (l *frameLayout) formatFrameConversion(header string) string {
	return fmt.Sprintf("(*%s)(%s.UnsafePointer(%s))", l.typeName, rt, header)
}

// formatEnter returns the statement that pushes the frame by a call of the worker, unless it has been pushed. It offsets cost.
func (l *frameLayout) formatEnter(cost int) string {
	entered := l.formatFrameConversion(fmt.Sprintf("%s.Enter(%d)", rt, l.id))
	return fmt.Sprintf("if %s == %s { %s%[1]s = %[4]s }; ", frameVar, noFrameVar, l.formatCostOffset(cost), entered)
}

// formatPush returns a statement that pushes the frame without a call, and then runs onPush. It runs fallback instead if one of
// exclusions is true, or if the frame has been pushed or is not in the cache of its caller.
func (l *frameLayout) formatPush(exclusions []string, onPush, fallback string) string {
	cached := fmt.Sprintf("%s.GetTop().Callees[%d]", rt, l.id%rtpackage.CalleeCount)
	exclusions = append(exclusions, frameVar+" != "+noFrameVar, "!"+rt+".HasShadowStack()", fmt.Sprintf("%s.Site != %d", cached, l.id))
	return fmt.Sprintf("if !(%s) { %s = %s; %[2]s.Caller = %[4]s.FrameAddress(%[4]s.UnsafePointer(%[4]s.GetTop())); %[5]s} else { %[6]s}; ",
		strings.Join(exclusions, " || "), frameVar, l.formatFrameConversion(cached), rt, onPush, fallback)
}

// formatPop returns the statement that pops the frame, if it has been pushed. exit, which may be empty, is the return
// statement that follows. Its copy keeps the unlikely branch from rejoining the usual path.
func (l *frameLayout) formatPop(exit string) string {
	pop := fmt.Sprintf("%s.Pop(%s, %d); ", rt, frameHeader, l.id)
	trace := fmt.Sprintf("%s.TraceReturn(%s); ", rt, frameHeader)
	if exit != "" {
		trace += pop + exit
	}
	return fmt.Sprintf("if %s != %s { if %[1]s.IsWatched.IsSet { %[3]s }; %[4]s}; ", frameVar, noFrameVar, trace, pop)
}

// formatDeclaration returns the statements that start the function.
func (l *frameLayout) formatDeclaration() string {
	text := fmt.Sprintf("var %s, %s *%s; _, _ = %[1]s, %[2]s; ", frameVar, noFrameVar, l.typeName)
	if l.defersLeave {
		text += l.formatPush(nil, topStore+formatSiteStore(0), l.formatEnter(0)) + fmt.Sprintf("defer %s.Leave(%s, %d); ", rt, frameHeader, l.id)
	}
	return text
}
