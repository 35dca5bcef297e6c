// Command bench times installed kernels through the Jupyter protocol, checks every result, and
// prints a table of medians and ratios. The first kernel is ours; the targets are ratios to the others.
// Tables of the first kernel only follow: interrupts, the debugger, growth, idle memory, and large notebooks through each interface.
//
//	bench [-rows pattern] go-testcell [gonb] [gophernotes] [python3]
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

func main() {
	pattern := flag.String("rows", "", "run only the rows whose name matches this")
	flag.Parse()
	if err := runBenchmarks(context.Background(), *pattern, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runBenchmarks(ctx context.Context, pattern string, names []string) error {
	rowPattern, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	var kernels []*kernelspec
	for _, name := range names {
		spec, err := findKernelspec(name)
		if err != nil {
			return err
		}
		kernels = append(kernels, spec)
	}
	if len(kernels) == 0 || kernels[0].kind != testcell {
		return errors.New("name the installed Go (testcell) kernelspec first, then any peers")
	}
	fmt.Printf("| Work | %s | Ratio (target) |\n|---|%s---|\n", strings.Join(names, " | "), strings.Repeat("---:|", len(names)))
	for _, r := range append(getRows(), getFuzzRows()...) {
		if rowPattern.MatchString(r.name) {
			if err := r.print(ctx, kernels); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	return errors.Join(printInterrupts(ctx, kernels[0], rowPattern), printDebuggerOverhead(ctx, kernels[0], rowPattern),
		printGrowth(ctx, kernels[0], rowPattern), printIdleMemory(ctx, kernels[0], rowPattern), printFrontendTimes(ctx, kernels[0], rowPattern))
}

// row is one benchmark of the comparison table.
type row struct {
	name string
	// measure returns no times for a kernel that cannot do the work.
	measure func(context.Context, *kernelspec) ([]time.Duration, error)
	// reference, if set, receives from measure the times of the same work with the go command, which is the only target.
	reference *[]time.Duration
	targets   []target
}

// target is the maximum ratio of our time to a peer's. A limit of 0 only shows the ratio.
type target struct {
	peer  kernelKind
	limit float64
}

func (r row) print(ctx context.Context, kernels []*kernelspec) error {
	medians := map[kernelKind]time.Duration{}
	cells := []string{r.name}
	for _, spec := range kernels {
		times, err := r.measure(ctx, spec)
		if err != nil {
			return fmt.Errorf("%s: %w", spec.name, err)
		}
		// The ratios are those of the first kernel of each kind, so another version of ours can be a peer.
		medians[spec.kind] = cmp.Or(medians[spec.kind], getMedian(times))
		cells = append(cells, formatMilliseconds(getMedian(times)))
	}
	if r.reference != nil {
		medians[r.targets[0].peer] = getMedian(*r.reference)
	}
	var ratios []string
	for _, t := range r.targets {
		if medians[t.peer] == 0 {
			continue
		}
		ratio := float64(medians[testcell]) / float64(medians[t.peer])
		text := fmt.Sprintf("%.2g of %s", ratio, t.peer)
		if r.reference != nil {
			text = fmt.Sprintf("%.2f of %s, %s", ratio, t.peer, formatMilliseconds(medians[t.peer]))
		}
		if ratio > t.limit && t.limit > 0 {
			text += fmt.Sprintf(" (%.2f, **missed**)", t.limit)
		} else if t.limit > 0 {
			text += fmt.Sprintf(" (%.2f)", t.limit)
		}
		ratios = append(ratios, text)
	}
	fmt.Printf("| %s | %s |\n", strings.Join(cells, " | "), strings.Join(ratios, "; "))
	return nil
}

func getMedian(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func formatMilliseconds(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case d == 0:
		return ""
	case ms < 10:
		return fmt.Sprintf("%.2f ms", ms)
	default:
		return fmt.Sprintf("%.0f ms", ms)
	}
}
