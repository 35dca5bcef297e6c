package magic

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/session"
)

var goroutineMagics = []*Magic{
	{
		Name: "%goroutines", Usage: "[stop N]", Options: []string{"stop"},
		Help: "List the goroutines and listeners that each cell has left running, or stop those of In[N].",
		Run:  runGoroutines, Export: exportNothing,
	},
}

func runGoroutines(ctx context.Context, c *Call) error {
	words := strings.Fields(c.Args)
	if len(words) == 0 {
		return printBackgroundWork(ctx, c)
	}
	count, err := strconv.Atoi(words[len(words)-1])
	if len(words) != 2 || words[0] != "stop" || err != nil {
		return fmt.Errorf("%%goroutines: expected no argument, or stop and the N of In[N]; got %q", c.Args)
	}
	if err := requireNotebookScope(c.Host.Namespace(), c.Command); err != nil {
		return err
	}
	label := fmt.Sprintf("In[%d]", count)
	notice, err := c.Session.StopBackgroundWork(ctx, label, func(run session.CellRun) bool { return run.Count == count })
	if err != nil {
		return err
	}
	if notice == "" {
		notice = label + " has no goroutine or listener to stop.\n"
	}
	c.Printf("%s", notice)
	return nil
}

func printBackgroundWork(ctx context.Context, c *Call) error {
	workByCount, err := c.Session.ListBackgroundWork(ctx)
	if err != nil {
		return err
	}
	if len(workByCount) == 0 {
		c.Printf("No cell has background work.\n")
	}
	for _, count := range slices.Sorted(maps.Keys(workByCount)) {
		work := workByCount[count]
		c.Printf("In[%d]: %s\n", count, session.FormatGoroutineCount(len(work.Positions)))
		goroutineCounts := map[string]int{}
		for _, position := range work.Positions {
			goroutineCounts[position]++
		}
		for _, position := range slices.Compact(work.Positions) {
			if position != "" {
				c.Printf("  %d at %s\n", goroutineCounts[position], c.Session.Demangle(position))
			}
		}
		for _, address := range work.Addresses {
			c.Printf("  listening on %s\n", address)
		}
	}
	return nil
}
