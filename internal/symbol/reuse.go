package symbol

// Reuse describes the code that a unit does not compile, because an earlier unit has loaded it.
type Reuse struct {
	// Funcs are the functions that the linker binds to loaded code.
	Funcs []ReusedFunc
	// Types are the types whose method tables the compiler leaves incomplete.
	Types []PartialType
	// Generics are the generic types of which the unit declares only some methods.
	Generics []PartialGeneric
}

// IsEmpty reports whether the unit is self-contained.
func (r Reuse) IsEmpty() bool { return len(r.Funcs)+len(r.Types)+len(r.Generics) == 0 }

// A ReusedFunc has the linker's name of a function in the unit, and that of its loaded equivalent.
type ReusedFunc struct{ Name, LoadedName string }

// A PartialGeneric lists the instances of a generic type that are in Reuse.Types. Any other would lack methods.
type PartialGeneric struct {
	Name      string
	Instances []string
}

// A PartialType is a type, or an instance, of which the unit declares only some methods. A loaded type may also lack its fields.
type PartialType struct {
	Name string
	// Methods are those that the linker adds to the method tables. There are none if the type is loaded, since
	// the dynamic linker then selects the loaded descriptor. Each has its code in Reuse.Funcs.
	Methods []AddedMethod
	// Signatures is the name of a struct type in the unit, whose fields have the types of Methods.
	Signatures string
}

// An AddedMethod is a method that the unit does not declare.
type AddedMethod struct {
	Name               string
	HasPointerReceiver bool
	// SignatureIndex is the index of its field in PartialType.Signatures.
	SignatureIndex int
}

// FormatMethod returns the linker's name of the method name of the type typeName, or of the pointer to it.
func FormatMethod(typeName string, isPointer bool, name string) string {
	if isPointer {
		return "main.(*" + typeName + ")." + name
	}
	return "main." + typeName + "." + name
}
