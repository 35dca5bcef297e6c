package notebook

import (
	"fmt"
	"reflect"
	"sync"
)

type registration struct {
	function uintptr
	name     any
}

var (
	// registrationMutex guards registrations, which holds the results of each first call.
	registrationMutex sync.Mutex
	registrations     = map[registration][]reflect.Value{}
)

// AllowRepeat wraps register, which panics on a second call with the same first argument. Such a call
// instead returns the results of the first. A variable of package expvar among those is reset.
func AllowRepeat[F any](register F) F {
	function := reflect.ValueOf(register)
	wrapper, _ := reflect.TypeAssert[F](reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		registrationMutex.Lock()
		defer registrationMutex.Unlock()
		key := registration{function.Pointer(), args[0].Interface()}
		results, isRepeat := registrations[key]
		if !isRepeat {
			registrations[key] = function.Call(args)
			return registrations[key]
		}
		for _, result := range results {
			if _, isVariable := reflect.TypeAssert[fmt.Stringer](result); isVariable {
				result.Elem().SetZero()
			}
		}
		return results
	}))
	return wrapper
}
