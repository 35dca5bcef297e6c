package magic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/suggest"
)

var configMagics = []*Magic{
	{
		Name: "%config", Usage: "[name[=value]]...", Options: listSettingNames(),
		Help:   "List, show or change settings.",
		Writes: Configuration,
		Run:    runConfig, Simulate: simulateConfig, Export: exportNothing,
	},
}

// settingSpec declares a setting of %config, which an environment variable can also set.
type settingSpec struct {
	name, defaultValue, help string
	// normalize returns the canonical form of a value, or an error that states the expected form.
	normalize func(string) (string, error)
}

var settingSpecs = []settingSpec{
	{"skip", "off", "skip every testcell", normalizeBool},
	{"banner", "off", "show a banner on every testcell", normalizeBool},
	{"banner.background", "#fff3bf", "the banner's background", normalizeColor},
	{"banner.text", "#5c4400", "the banner's text", normalizeColor},
	{"banner.emoji", "🟡", "the banner's emoji", normalizeText},
	{"noglobals.background", "#d3f9d8", "the background of the noglobals banner", normalizeColor},
	{"noglobals.text", "#1b5e20", "the text of the noglobals banner", normalizeColor},
	{"noglobals.emoji", "🟢", "the emoji of the noglobals banner", normalizeText},
	{"reactive", "off", "run the stale cells after every cell", normalizeBool},
	{"undo.memory", "256MiB", "the memory budget of %undo, or off", normalizeByteCount},
	{"test.timeout", "2m", "the timeout of one test", normalizeDuration},
}

func normalizeBool(value string) (string, error) {
	switch strings.ToLower(value) {
	case "on", "true", "yes", "1":
		return "on", nil
	case "off", "false", "no", "0":
		return "off", nil
	}
	return "", errors.New(`expected "on" or "off"`)
}

var colorPattern = regexp.MustCompile(`^(#[[:xdigit:]]{3,8}|[a-zA-Z]+|(rgb|hsl)a?\([\d\s.,%/]+\))$`)

func normalizeColor(value string) (string, error) {
	if !colorPattern.MatchString(value) {
		return "", errors.New("expected a color, such as #ffcc00 or gold")
	}
	return value, nil
}

func normalizeText(value string) (string, error) { return value, nil }

func normalizeDuration(value string) (string, error) {
	if duration, err := time.ParseDuration(value); err != nil || duration <= 0 {
		return "", errors.New("expected a positive duration, such as 30s")
	}
	return value, nil
}

func listSettingNames() (names []string) {
	for _, spec := range settingSpecs {
		names = append(names, spec.name)
	}
	return names
}

// Settings maps the name of each setting to its normalized value.
type Settings map[string]string

// loadSettings returns the defaults, overridden by the GOTESTCELL_ environment variables.
func loadSettings() (Settings, error) {
	settings := Settings{}
	for _, spec := range settingSpecs {
		settings[spec.name] = spec.defaultValue
		variable := "GOTESTCELL_" + strings.ToUpper(strings.ReplaceAll(spec.name, ".", "_"))
		if value := os.Getenv(variable); value != "" {
			if err := settings.set(spec.name, value); err != nil {
				return nil, fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return settings, nil
}

// set validates and stores value.
func (s Settings) set(name, value string) error {
	index := slices.Index(listSettingNames(), name)
	if index < 0 {
		return newUnknownSettingError(name)
	}
	normalized, err := settingSpecs[index].normalize(value)
	if err != nil {
		return fmt.Errorf("invalid value %q for setting %s: %w", value, name, err)
	}
	s[name] = normalized
	return nil
}

func (s Settings) isOn(name string) bool { return s[name] == "on" }

// TestTimeout returns the setting test.timeout.
func (s Settings) TestTimeout() time.Duration {
	timeout, _ := time.ParseDuration(s["test.timeout"]) // set has validated it
	return timeout
}

func newUnknownSettingError(name string) error {
	return fmt.Errorf("unknown setting %s%s", name, suggest.Hint(name, listSettingNames()))
}

var equalsSignPattern = regexp.MustCompile(`\s*=\s*`)

// apply performs the assignments in args, all or none, and returns name=value for each bare name.
func (s Settings) apply(args string) (queried []string, err error) {
	updated := maps.Clone(s)
	for _, word := range cellsyntax.SplitWords(equalsSignPattern.ReplaceAllString(args, "=")) {
		if name, value, hasValue := strings.Cut(word, "="); hasValue {
			if err := updated.set(name, value); err != nil {
				return nil, err
			}
		} else if value, ok := updated[name]; ok {
			queried = append(queried, name+"="+value)
		} else {
			return nil, newUnknownSettingError(name)
		}
	}
	maps.Copy(s, updated)
	return queried, nil
}

func runConfig(_ context.Context, c *Call) error {
	if c.Args == "" {
		for _, spec := range settingSpecs {
			c.Printf("%-32s %s\n", spec.name+"="+c.State.Settings[spec.name], spec.help)
		}
	}
	queried, err := c.State.Settings.apply(c.Args)
	for _, line := range queried {
		c.Printf("%s\n", line)
	}
	return err
}

func simulateConfig(_ context.Context, s *Simulation, command cellsyntax.Command) error {
	_, err := s.State.Settings.apply(command.Args)
	return err
}
