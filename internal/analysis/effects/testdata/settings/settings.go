// Package settings is a non-standard package with state, for the golden files.
package settings

import "os"

// Limit is an exported variable.
var Limit int

var mode string

// SetMode writes the state of this package and of one that it imports.
func SetMode(value string) error {
	mode = value
	return os.Setenv("MODE", value)
}

// GetMode reads the state of this package.
func GetMode() string { return mode }
