package libmodel

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// openingFuncs return a new resource that the caller owns. A function that returns an existing
// resource, or wraps one, must not be listed: a rollback would close it.
var openingFuncs = newSet(
	selector{"os", "Open* Create* Pipe Root.Open* Root.Create"},
	selector{"io/fs", "FS.Open"},
	selector{"net/http", "FileSystem.Open Dir.Open"},
	selector{"io/ioutil", "TempFile"},
	selector{"archive/zip", "OpenReader"},
	selector{"net", "Dial* Listen* File* Dialer.Dial* ListenConfig.Listen* *.Accept*"},
	selector{"crypto/tls", "Dial* Listen Dialer.Dial*"},
	selector{"net/http", "Get Head Post* Client.Do Client.Get Client.Head Client.Post* *.RoundTrip"},
	selector{"net/http/httptest", "New*Server"},
	selector{"database/sql", "Open* DB.Conn"},
)

// OpensResource reports whether a call of fn, which may be nil, returns something that stays open
// until the caller closes it. A query or a transaction is recognized by name and result type, so that
// calls through interfaces and other packages count too.
func OpensResource(fn *types.Func) bool {
	if fn == nil || fn.Signature().Results().Len() == 0 || fn.Signature().Results().Len() > 3 {
		return false
	}
	isSQLName := slices.ContainsFunc([]string{"Query", "Begin", "Prepare"}, func(word string) bool { return strings.Contains(fn.Name(), word) })
	if isSQLName && isSQLHandle(fn.Signature().Results().At(0).Type()) {
		return IsLibrary(fn) || (fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type()))
	}
	return openingFuncs.Contains(fn)
}

// FindResultTracker returns the prefix of the name of the function in package rt that must receive the results of a
// call of fn, which may be nil, or "". The name ends with the number of results.
func FindResultTracker(fn *types.Func) string {
	switch {
	case OpensResource(fn):
		return "Track"
	case ReturnsClosable(fn):
		return "TrackClosable"
	}
	return ""
}

// ReturnsClosable reports whether fn, which may be nil, is a function of a non-standard package whose first result is
// a pointer with a Close method. That value may own a descriptor, or be an existing one.
func ReturnsClosable(fn *types.Func) bool {
	if fn == nil || !IsLibrary(fn) || IsStandard(fn.Pkg().Path()) || fn.Signature().Results().Len() == 0 || fn.Signature().Results().Len() > 3 {
		return false
	}
	pointer, isPointer := types.Unalias(fn.Signature().Results().At(0).Type()).(*types.Pointer)
	if !isPointer {
		return false
	}
	method, _, _ := types.LookupFieldOrMethod(pointer, false, nil, "Close")
	_, isMethod := method.(*types.Func)
	return isMethod
}

// receiverOpeners turn their receiver into an open resource.
var receiverOpeners = newSet(selector{"os/exec", "Cmd.Start Cmd.Run"})

// OpensReceiver reports whether a call of the method fn, which may be nil, turns its receiver into an open resource.
func OpensReceiver(fn *types.Func) bool { return receiverOpeners.Contains(fn) }

// FindAssignedZone returns p if target, the target of an assignment, is *p for a *time.Location. Such a
// write changes the state of package time, and must be reported as an opened resource is.
func FindAssignedZone(info *types.Info, target ast.Expr) ast.Expr {
	star, isStar := ast.Unparen(target).(*ast.StarExpr)
	if !isStar {
		return nil
	}
	named, isNamed := types.Unalias(info.TypeOf(star)).(*types.Named)
	if !isNamed || !IsLibrary(named.Obj()) || identifyMember(named.Obj()) != (member{"time", "Location"}) {
		return nil
	}
	return star.X
}

// isSQLHandle reports whether typ points to a struct of package database/sql, or to one whose first field
// embeds such a pointer.
func isSQLHandle(typ types.Type) bool {
	pointer, isPointer := types.Unalias(typ).(*types.Pointer)
	if !isPointer {
		return false
	}
	if wrapper, isStruct := pointer.Elem().Underlying().(*types.Struct); isStruct && wrapper.NumFields() > 0 && wrapper.Field(0).Embedded() {
		typ = wrapper.Field(0).Type()
	}
	return strings.HasPrefix(typ.String(), "*database/sql.")
}
