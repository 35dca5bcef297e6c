package rt

// sentinelErrors is keyed by qualified variable name and message. It has no lock: only one package
// is initialized at a time.
var sentinelErrors = map[[2]string]error{}

// InternError returns the error with the message of err that first initialized the package-level
// variable called name. A sentinel error thus keeps its identity when its package is reloaded.
func InternError(name string, err error) error {
	key := [2]string{name, err.Error()}
	if sentinelErrors[key] == nil {
		sentinelErrors[key] = err
	}
	return sentinelErrors[key]
}
