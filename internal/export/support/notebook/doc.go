// Package notebook does in plain Go what the notebook's kernel did for its cells.
package notebook
