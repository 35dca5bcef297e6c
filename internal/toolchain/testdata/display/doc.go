// Package display stands in for the real one.
package display
