package magic

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

var sessionMagics = []*Magic{
	{
		Name:       "%engine",
		Help:       "Show which engine ran the last cell: yaegi, or the compiler and why.",
		Isolatable: true,
		Run:        printEngine, Export: exportNothing,
	},
	{
		Name: "%replay", Usage: "[except N]", Options: []string{"except"},
		Help: "Start a new worker, and run again the cells that built the notebook's variables, or all but that of In[N].",
		Run:  replayNotebook, Export: exportNothing,
	},
}

func printEngine(_ context.Context, c *Call) error {
	c.Printf("%s\n", c.Session.Demangle(c.Session.LastEngine().String()))
	return nil
}

func replayNotebook(ctx context.Context, c *Call) error {
	if err := requireNotebookScope(c.Host.Namespace(), c.Command); err != nil {
		return err
	}
	words := strings.Fields(c.Args)
	if len(words) == 0 {
		return c.Host.Replay(ctx, c.Line, 0)
	}
	count, err := strconv.Atoi(words[len(words)-1])
	if len(words) != 2 || words[0] != "except" || err != nil || count < 1 {
		return fmt.Errorf("%%replay: expected no argument, or except and the N of In[N]; got %q", c.Args)
	}
	return c.Host.Replay(ctx, c.Line, count)
}
