package toolchain

import (
	"slices"
	"strings"
)

// A Variant is the build flags on which a worker, its library and its plugins must agree. Each variant
// has its own library. The zero Variant has no flags.
type Variant struct {
	// Race enables the race detector.
	Race bool
	// Tags is a comma-separated list of build tags.
	Tags string
}

// Variant returns the build flags that t applies.
func (t *Toolchain) Variant() Variant { return t.variant }

// WithVariant returns the toolchain that has the installation and the cache of t, and applies variant.
// It builds nothing.
func (t *Toolchain) WithVariant(variant Variant) (*Toolchain, error) {
	t.variants.mu.Lock()
	defer t.variants.mu.Unlock()
	if t.variants.toolchains[variant] == nil {
		derived := &Toolchain{installation: t.installation, cache: t.cache, variant: variant, variants: t.variants}
		if _, err := derived.refreshLibrary(); err != nil {
			return nil, err
		}
		t.variants.toolchains[variant] = derived
	}
	return t.variants.toolchains[variant], nil
}

// ListGoFlags returns the variant as flags of the go command.
func (v Variant) ListGoFlags() []string {
	flags := v.listToolFlags()
	if v.Tags != "" {
		flags = append(flags, "-tags="+v.Tags)
	}
	return flags
}

// listToolFlags returns the variant as flags of the compiler and the linker.
func (v Variant) listToolFlags() []string {
	if v.Race {
		return []string{"-race"}
	}
	return nil
}

// formatVersion returns the version of Go and the flags of l, as in "go1.27.5 -race".
func (l *library) formatVersion() string {
	return strings.Join(append([]string{l.tools.Version}, l.variant.ListGoFlags()...), " ")
}

// formatGoFlags returns the GOFLAGS setting that has flags and those of the variant.
func (v Variant) formatGoFlags(flags ...string) string {
	flags = slices.Concat([]string{"-buildvcs=false"}, flags, v.ListGoFlags())
	if v.Race {
		flags = append(flags, "-gcflags="+kernelModule+"/...="+noCheckptr)
	}
	return "GOFLAGS=" + strings.Join(flags, " ")
}

// noCheckptr undoes the checkptr that -race implies, which rejects the worker's access to the runtime's memory.
const noCheckptr = "-d=checkptr=0"
