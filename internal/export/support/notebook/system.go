package notebook

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Must panics on an error, as a magic that fails ends its cell.
func Must(err error) {
	if err != nil {
		panic(err)
	}
}

// Command runs a program.
func Command(name string, args ...string) error {
	command := exec.Command(name, args...)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	return command.Run()
}

// Home expands a leading ~ in path to the home directory.
func Home(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	Must(err)
	return filepath.Join(home, path[1:])
}

// Expand replaces each $NAME in a path that the environment has.
func Expand(path string) string {
	return Home(os.Expand(path, func(name string) string {
		if value, ok := os.LookupEnv(name); ok {
			return value
		}
		return "$" + name
	}))
}

// WriteFile writes text with the mode os.O_TRUNC or os.O_APPEND.
func WriteFile(path string, mode int, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// AllowFailure is deferred by a cell that is meant to fail.
func AllowFailure() {
	if cause := recover(); cause != nil {
		fmt.Fprintln(os.Stderr, "panic:", cause)
	}
}
