package debugger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// Variable is a named value.
type Variable struct {
	Name, Type, Text string
	// Reference is the argument of ListChildren, or 0 if there are none.
	Reference int
}

// Scope is a group of the variables of a frame.
type Scope struct {
	Name      string
	Reference int
}

// A target is what a reference lists: the children of a handle, or else a scope.
type target struct {
	handle     int
	locals     []local
	hasGlobals bool
	// globalsInLine, a line of source, selects the globals whose names it contains.
	globalsInLine string
}

// referenceTable never reuses a reference, so that one that has expired is an error.
type referenceTable struct {
	targets []target
	// expiredCount is the number of the references before those of targets.
	expiredCount int
}

func (t *referenceTable) clear() {
	t.expiredCount += len(t.targets)
	t.targets = nil
}

func (d *Debugger) addReference(to target) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.references.targets = append(d.references.targets, to)
	return d.references.expiredCount + len(d.references.targets)
}

func (d *Debugger) findTarget(reference int) (target, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	index := reference - d.references.expiredCount - 1
	if index < 0 || index >= len(d.references.targets) {
		return target{}, fmt.Errorf("the variables reference %d is not valid, or the notebook has run since it was listed", reference)
	}
	return d.references.targets[index], nil
}

// dropReferences invalidates all references, so that the worker can free their values. It does nothing
// during a stop.
func (d *Debugger) dropReferences() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stop == nil {
		d.references.clear()
		d.session.Worker().DropHandles()
	}
}

// A view is the state of the session that a request may use.
type view struct {
	namespace *check.Namespace
	// request lists the variables that goroutines may write.
	request wire.DescribeRequest
}

func (d *Debugger) newIdleView() view {
	return view{d.session.Namespace(), d.session.NewDescribeRequest(false)}
}

func (d *Debugger) newRunningView(current *stop) view {
	return view{d.session.GetRunningNamespace(current.DeclaredVars), d.session.NewDescribeRequest(true)}
}

var identifierPattern = lazyregexp.New(`[\pL\pN_]+`)

// listValues returns the names and the values of scope. A local hides a global.
func (v view) listValues(scope target) (names []string, values []wire.ValueRef) {
	for _, variable := range scope.locals {
		names = append(names, variable.Name())
		values = append(values, wire.ValueRef{Handle: variable.handle})
	}
	words := identifierPattern().FindAllString(scope.globalsInLine, -1)
	for _, def := range v.namespace.ListVisibleDefs() {
		isSelected := scope.hasGlobals || slices.Contains(words, def.Name)
		if isSelected && def.Kind == check.Var && def.Err == nil && def.Name != check.LastResult && !slices.Contains(names[:len(scope.locals)], def.Name) {
			names = append(names, def.Name)
			values = append(values, wire.ValueRef{Variable: session.Variable(def)})
		}
	}
	return names, values
}

// describeTarget returns the variables that to lists.
func (d *Debugger) describeTarget(ctx context.Context, v view, to target) ([]Variable, error) {
	request := v.request
	var names []string
	if to.handle != 0 {
		request.Values = []wire.ValueRef{{Handle: to.handle}}
		request.ListsChildren = true
	} else {
		names, request.Values = v.listValues(to)
	}
	return d.describeValues(ctx, request, names)
}

// describeValues sends request. names, if not nil, are those of its values.
func (d *Debugger) describeValues(ctx context.Context, request wire.DescribeRequest, names []string) (variables []Variable, err error) {
	if len(request.Values) == 0 {
		return nil, nil
	}
	values, err := d.session.Worker().DescribeValues(ctx, request)
	for i, value := range values {
		variable := Variable{Name: value.Name, Type: value.Type, Text: value.Text}
		if names != nil {
			variable.Name = names[i]
		}
		if value.Handle != 0 {
			variable.Reference = d.addReference(target{handle: value.Handle})
		}
		variables = append(variables, variable)
	}
	return variables, err
}

// ListGlobals returns the notebook's variables. While a cell runs, it returns the previous list.
func (d *Debugger) ListGlobals(ctx context.Context) ([]Variable, error) {
	err := d.useSession(ctx, func(v view) (err error) {
		if loadCount := d.session.CountLoads(); loadCount != d.listedLoadCount {
			d.listedLoadCount = loadCount
			d.dropReferences()
		}
		d.globals, err = d.describeTarget(ctx, v, target{hasGlobals: true})
		return err
	})
	if errors.Is(err, ErrRunning) {
		err = nil
	}
	return d.globals, err
}

// ListScopes returns the scopes of a frame. The first of a cell's statements includes the notebook's
// variables, since its declarations create those.
func (d *Debugger) ListScopes(ctx context.Context, frameID int) ([]Scope, error) {
	frame, err := d.findFrame(ctx, frameID)
	if err != nil {
		return nil, err
	}
	return []Scope{
		{"Locals", d.addReference(target{locals: frame.locals, hasGlobals: frame.Function == ""})},
		{"Globals", d.addReference(target{hasGlobals: true})},
	}, nil
}

// ListChildren returns the variables of a scope, or the fields, elements or entries of a variable.
func (d *Debugger) ListChildren(ctx context.Context, reference int) (variables []Variable, err error) {
	err = d.useSession(ctx, func(v view) error {
		to, err := d.findTarget(reference)
		if err == nil {
			variables, err = d.describeTarget(ctx, v, to)
		}
		return err
	})
	return variables, err
}

// codeTimeout limits the notebook code that the debugger runs, since it serves no other request meanwhile.
const codeTimeout = 10 * time.Second

// findOptionalFrame returns a frame without locals if frameID is 0, or there is no stop.
func (d *Debugger) findOptionalFrame(ctx context.Context, frameID int) (*Frame, error) {
	if frameID == 0 || d.getStop() == nil {
		return &Frame{}, nil
	}
	return d.findFrame(ctx, frameID)
}

// RenderVariable returns a variable as a cell would show it. frameID may be 0.
func (d *Debugger) RenderVariable(ctx context.Context, name string, frameID int) (bundle output.Bundle, err error) {
	frame, err := d.findOptionalFrame(ctx, frameID)
	if err != nil {
		return bundle, err
	}
	err = d.useSession(ctx, func(v view) (err error) {
		names, values := v.listValues(target{locals: frame.locals, hasGlobals: true})
		index := slices.Index(names, name)
		if index < 0 {
			return fmt.Errorf("there is no variable named %s in scope", name)
		}
		v.request.Values = values[index : index+1]
		ctx, cancel := context.WithTimeout(ctx, codeTimeout)
		defer cancel()
		bundle, err = d.session.Worker().RenderValue(ctx, v.request)
		return err
	})
	return bundle, err
}
