package rt

// A Definition is a variable or a function of a unit. A table of them is static data, which compiles faster
// than a call for each.
type Definition struct {
	// VariableID is empty for a function.
	VariableID, Symbol string
	// Value is the last argument of UnitHost.BindVar or UnitHost.RegisterFunc.
	Value any
}

// RegisterDefinitions passes each of definitions to Host.
//
//go:noinline
func RegisterDefinitions(definitions []Definition) {
	for _, definition := range definitions {
		if definition.VariableID != "" {
			Host.BindVar(definition.VariableID, definition.Symbol, definition.Value)
		} else {
			Host.RegisterFunc(definition.Symbol, definition.Value)
		}
	}
}
