package worker

import (
	"reflect"
	"strings"

	"gotestcell/internal/rt"
	"gotestcell/internal/symbol"
	"gotestcell/internal/worker/goruntime"
)

// The functions of packages syscall and unix that create a descriptor or a mapping return no object for a library
// to report. So the user's calls of them are wrapped. The worker cannot import package unix, so a wrapper receives
// the original function.

// interceptSystemCalls adds the wrappers to interceptedFuncs.
func (p *processState) interceptSystemCalls() {
	wrappers := map[string]rt.Wrapper{"Close": p.wrapClose, "Mmap": keepOriginal, "Munmap": keepOriginal}
	for name := range strings.FieldsSeq(symbol.SyscallOpeners + " " + symbol.UnixOpeners) {
		wrappers[name] = p.wrapOpener
	}
	if goruntime.ObserveMappings() {
		wrappers["Mmap"] = wrapMmap
		wrappers["Munmap"] = wrapMunmap
	}
	for name, wrapper := range wrappers {
		interceptedFuncs["syscall."+name] = wrapper
		interceptedFuncs["golang.org/x/sys/unix."+name] = wrapper
	}
}

func keepOriginal(original any) any { return original }

func (p *processState) wrapOpener(original any) any {
	open := reflect.ValueOf(original)
	return reflect.MakeFunc(open.Type(), func(arguments []reflect.Value) []reflect.Value {
		results := open.Call(arguments)
		groupID, found := p.findCallerGroupID()
		if !found || !results[len(results)-1].IsNil() {
			return results
		}
		opened := results[0]
		if len(results) == 1 {
			opened = arguments[0]
		}
		if opened.CanInt() {
			p.resources.AddRawDescriptor(groupID, int(opened.Int()))
			return results
		}
		for _, number := range opened.Seq2() {
			p.resources.AddRawDescriptor(groupID, int(number.Int()))
		}
		return results
	}).Interface()
}

func (p *processState) wrapClose(original any) any {
	closeDescriptor, hasIntParameter := original.(func(int) error)
	if !hasIntParameter { // as on Windows
		return original
	}
	return func(number int) error {
		groupID, _ := p.findCallerGroupID()
		p.resources.RemoveRawDescriptor(groupID, number)
		return closeDescriptor(number)
	}
}

func wrapMmap(original any) any {
	// These are the values of Linux, where alone mappings are observed.
	const readWrite, anonymous = 0x3, 0x20
	mmap, _ := original.(func(int, int64, int, int, int) ([]byte, error))
	return func(descriptor int, offset int64, length, protection, flags int) ([]byte, error) {
		data, err := mmap(descriptor, offset, length, protection, flags)
		if err == nil && protection&readWrite == readWrite && flags&anonymous != 0 {
			goruntime.AddMapping(data)
		}
		return data, err
	}
}

func wrapMunmap(original any) any {
	munmap, _ := original.(func([]byte) error)
	return func(data []byte) error { return goruntime.Unmap(data, munmap) }
}
