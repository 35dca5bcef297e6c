//go:build unix

package console

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// terminal is a console on a pseudo-terminal.
type terminal struct {
	t       *testing.T
	device  *os.File
	command *exec.Cmd
	mu      sync.Mutex
	unread  string
}

func startTerminal(t *testing.T, history string) *terminal {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "inputrc"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sum.go"), []byte("1000 +\n234\n"), 0o600))
	command := exec.Command("console")
	command.Dir = dir
	command.Env = append(os.Environ(), "TERM=xterm", "GOTESTCELL_HISTORY="+history, "INPUTRC="+filepath.Join(dir, "inputrc"))
	device, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: 120})
	require.NoError(t, err)
	term := &terminal{t: t, device: device, command: command}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = device.Close()
	})
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := device.Read(buffer)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.unread += string(buffer[:n])
			term.mu.Unlock()
		}
	}()
	term.sendKeys("", "In [1]:")
	return term
}

// sendKeys types keys, and waits for each of texts in order.
func (term *terminal) sendKeys(keys string, texts ...string) {
	term.t.Helper()
	_, err := term.device.WriteString(keys)
	require.NoError(term.t, err)
	for _, text := range texts {
		require.EventuallyWithT(term.t, func(t *assert.CollectT) {
			term.mu.Lock()
			defer term.mu.Unlock()
			shownOutput := escapePattern.ReplaceAllString(term.unread, "")
			require.Contains(t, shownOutput, text)
			_, term.unread, _ = strings.Cut(shownOutput, text)
		}, 5*time.Minute, 5*time.Millisecond, "after %q", keys)
	}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	history := filepath.Join(t.TempDir(), "state", "history.jsonl")
	term := startTerminal(t, history)
	term.sendKeys("größe := 21\r", "In [2]:")
	term.sendKeys("func double(n int) int {\r", "...:")
	term.sendKeys("return 2 * n\r}\r", "In [3]:")
	term.sendKeys("doubl\t(grö\t)\r", "Out[3]: 42", "In [4]:")
	term.sendKeys("strings.TrimS\t", "TrimSuffix")
	term.sendKeys("\x03", "^C", "In [4]:")
	term.sendKeys("for fmt.Println(`loop` + `ing`); ; {}\r", "looping")
	term.sendKeys("\x03", "interrupted", "In [5]:")
	term.sendKeys("%%testcell\rgröße = 0\r\r", "In [6]:")
	term.sendKeys("\x1b[200~a := größe\r\r\ta + 1\x1b[201~\r", "Out[6]: 22", "In [7]:")
	term.sendKeys("fmt.Print(`num` + `ber? `); fmt.Scan(&a); a\r", "number? ")
	term.sendKeys("77\r", "Out[7]: 77", "In [8]:")
	term.sendKeys("fmt.Print(`num` + `ber? `); fmt.Scan(&a)\r", "number? ")
	term.sendKeys("\x03", "interrupted", "In [9]:")
	term.sendKeys("%load sum.go\r", "In [10]:", "234")
	term.sendKeys("\r", "Out[10]: 1234", "In [11]:")
	term.sendKeys("max(1,\r20)\x1b[A\x05 300,\x1b[B\x05\r", "Out[11]: 300", "In [12]:")
	term.sendKeys("a = 5\x1b\ra * 2\r", "Out[12]: 10", "In [13]:")
	term.sendKeys("strings.TrimS\t", "TrimSuffix")
	term.sendKeys("\t\r(` a `)\r", `Out[13]: "a"`, "In [14]:")
	term.sendKeys("switch {\rcase a[:1] == `é`:\rf()\rdefault:\r}\r", "In [15]:")
	term.sendKeys("len(`one`)\r", "Out[15]: 3", "In [16]:")
	term.sendKeys("len(`last`)\r", "Out[16]: 4", "In [17]:")
	term.sendKeys("\x04")
	require.NoError(t, term.command.Wait())

	saved, err := os.ReadFile(history)
	require.NoError(t, err)
	assert.Contains(t, string(saved), `"func double(n int) int {\n    return 2 * n\n}"`)
	assert.Contains(t, string(saved), `"switch {\ncase a[:1] == `+"`é`"+`:\n    f()\ndefault:\n}"`)
	info, err := os.Stat(history)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	term = startTerminal(t, history)
	term.sendKeys("\x1b[A\r", "Out[1]: 4", "In [2]:")
	term.sendKeys("\x12len(`o\r", "Out[2]: 3", "In [3]:")
	term.sendKeys("exit\r")
	require.NoError(t, term.command.Wait())
}
