package magic

import (
	"errors"
	"fmt"
	"strings"
)

// unsupportedGonbMagics maps each of gonb's other commands to its alternative.
var unsupportedGonbMagics = map[string]string{
	"%noautoget":     "imports are always fetched; GOPROXY=off forbids downloads",
	"%with_inputs":   "pipe text into the command; Go code prompts when it reads os.Stdin",
	"%with_password": "pipe text into the command; Go code prompts when it reads os.Stdin",
	"%version":       "run !gotestcell version",
	"%track":         "start the notebook in the module's directory",
	"%untrack":       "start the notebook in the module's directory",
	"%goworkfix":     "start the notebook in the module's directory",
	"%widgets":       "the display package has displays that can be updated",
	"%widgets_hb":    "the display package has displays that can be updated",
	"%wasm":          "cells run in the kernel's worker only",
	"%%script":       "use %%bash",
}

// unsupportedIPythonMagics maps the most common of IPython's other magics to their alternatives.
var unsupportedIPythonMagics = map[string]string{
	"%pip":        "an import fetches its module, and %get pins a version",
	"%conda":      "an import fetches its module, and %get pins a version",
	"%history":    "the console searches its history with Ctrl-R",
	"%matplotlib": "images and gonum plots are displayed automatically",
	"%load_ext":   "there are no extensions; an edited local package is reloaded automatically",
	"%%html":      "call display.HTML",
	"%%markdown":  "call display.Markdown",
	"%%latex":     "call display.LaTeX",
	"%%svg":       "call display.SVG",
}

// checkSupported rejects the name of another kernel's magic that has no implementation here.
func checkSupported(name string) error {
	if strings.HasPrefix(name, "!*") {
		return errors.New("gonb's !* is not supported: there is no directory of generated code; %get pins a module's version")
	}
	if alternative, ok := unsupportedGonbMagics[name]; ok {
		return fmt.Errorf("gonb's %s is not supported: %s", name, alternative)
	}
	if alternative, ok := unsupportedIPythonMagics[name]; ok {
		return fmt.Errorf("IPython's %s is not supported: %s", name, alternative)
	}
	return nil
}
