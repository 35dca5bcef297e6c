package display

import (
	"fmt"
	"html"
	"strings"
	"sync"
	"time"

	"gotestcell/internal/output"
	"gotestcell/internal/worker/render"
)

// redrawInterval is the minimum time between redraws of an incomplete bar.
const redrawInterval = 100 * time.Millisecond

// Bar is a progress bar. It is safe for concurrent use, and cheap enough for an inner loop: it is
// redrawn at most ten times a second.
type Bar struct {
	shown
	handle *Handle
	label  string
	total  int
	start  time.Time

	// mu guards the fields below.
	mu      sync.Mutex
	count   int
	pending *time.Timer // not nil while a redraw is scheduled
}

// Progress shows a bar for total steps, with an optional label. With a total of 0 it only counts.
//
//	bar := display.Progress(len(files), "reading")
//	for _, file := range files {
//		read(file)
//		bar.Add(1)
//	}
func Progress(total int, label ...string) *Bar {
	b := &Bar{label: strings.Join(label, " "), total: total, start: time.Now()}
	b.handle = newHandle(b.renderBundle())
	return b
}

// Add counts more steps as done.
func (b *Bar) Add(steps int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.setCount(b.count + steps)
}

// Set sets the number of completed steps to done.
func (b *Bar) Set(done int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.setCount(done)
}

// Done draws the bar's last state immediately. A bar that reaches its total does so by itself.
func (b *Bar) Done() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending != nil {
		b.draw()
	}
}

func (b *Bar) setCount(count int) {
	filled := b.count < b.total && count >= b.total
	b.count = count
	if filled {
		b.draw()
	} else if b.pending == nil {
		b.pending = time.AfterFunc(redrawInterval, b.Done)
	}
}

func (b *Bar) draw() {
	if b.pending != nil {
		b.pending.Stop()
		b.pending = nil
	}
	b.handle.replaceOutput(b.renderBundle())
}

// renderBundle uses inline styles and no text color, to support both themes and untrusted notebooks.
func (b *Bar) renderBundle() output.Bundle {
	const barWidth = 20
	label := b.label
	elapsed := time.Since(b.start)
	if label != "" {
		label += " "
	}
	status := fmt.Sprintf("%d, %v", b.count, elapsed.Round(redrawInterval))
	if b.total <= 0 {
		return output.Text(label + status)
	}
	fraction := min(max(float64(b.count)/float64(b.total), 0), 1)
	status = fmt.Sprintf("%d%% %d/%d, %v", int(fraction*100), b.count, b.total, elapsed.Round(redrawInterval))
	if fraction > 0 && fraction < 1 {
		status += fmt.Sprintf(", %v left", time.Duration(float64(elapsed)*(1-fraction)/fraction).Round(time.Second))
	}
	filledWidth := int(fraction * barWidth)
	rendered := output.Text(label + strings.Repeat("█", filledWidth) + strings.Repeat("░", barWidth-filledWidth) + " " + status)
	rendered.Data[render.HTML] = fmt.Sprintf(`<div class="tex2jax_ignore mathjax_ignore">%s`+
		`<div style="display:inline-block;vertical-align:middle;width:240px;background-color:rgba(128,128,128,0.3)">`+
		`<div style="width:%.1f%%;height:12px;background-color:#00add8"></div></div> %s</div>`,
		html.EscapeString(label), fraction*100, status)
	return rendered
}
