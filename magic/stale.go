package magic

import (
	"context"
	"fmt"
)

var staleMagics = []*Magic{
	{
		Name: "%stale", Usage: "[run]", Options: []string{"run"},
		Help: "List the stale cells with the reasons, or run them in order.",
		Run:  requestStaleAction, Export: exportNothing,
	},
}

// StaleAction is what %stale does after the rest of its cell has run. A higher value includes the lower.
type StaleAction int

const (
	// NoStaleAction is the action of a cell without %stale.
	NoStaleAction StaleAction = iota
	// ListStale prints the stale cells.
	ListStale
	// RunStale runs the stale cells, and prints those that remain.
	RunStale
)

func requestStaleAction(_ context.Context, c *Call) error {
	if err := requireNotebookScope(c.Host.Namespace(), c.Command); err != nil {
		return err
	}
	switch c.Args {
	case "":
		c.Host.RequestStaleAction(ListStale)
	case "run":
		c.Host.RequestStaleAction(RunStale)
	default:
		return fmt.Errorf(`invalid argument %q for %%stale: expected "run" or no argument`, c.Args)
	}
	return nil
}

// IsReactive returns the setting reactive.
func (s Settings) IsReactive() bool { return s.isOn("reactive") }

// SetReactive changes the setting reactive.
func (s Settings) SetReactive(isReactive bool) {
	s["reactive"] = "off"
	if isReactive {
		s["reactive"] = "on"
	}
}
