package render

import (
	"bytes"
	"encoding/base64"
	"errors"
	"image"
	"image/png"
	"io"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type node struct {
	v    int
	next *node
}

type celsius float64

func (c celsius) String() string { return "warm" }

type panickingStringer struct{ n int }

func (b *panickingStringer) String() string { return []string{"fine"}[b.n] }

type private struct {
	wait time.Duration
	err  error
	temp map[string]celsius
	n    big.Int
}

type loop *loop

func TestText(t *testing.T) {
	cyclic := &node{v: 1}
	cyclic.next = cyclic
	self := []any{nil}
	self[0] = self
	selfMap := map[int]any{}
	selfMap[0] = selfMap
	var l loop
	l = &l
	shared := &node{v: 2}
	for _, c := range []struct {
		value    any
		expected string
	}{
		{nil, "<nil>"},
		{1e21, "1e+21"},
		{float32(0.1), "0.1"},
		{'a', "97"},
		{2 + 3i, "(2+3i)"},
		{"a\n", `"a\n"`},
		{[]string{"a b", ""}, `["a b" ""]`},
		{[]int(nil), "[]"},
		{90 * time.Second, "1m30s"},
		{io.EOF, "EOF"},
		{big.NewFloat(1.25), "1.25"},
		{private{time.Second, io.EOF, map[string]celsius{"x": 1}, *big.NewInt(7)}, `{wait:1s err:EOF temp:map["x":warm] n:7}`},
		{map[int]bool{10: true, 9: false}, "map[9:false 10:true]"},
		{map[any]int{"a": 1, 2: 2, nil: 3}, `map[<nil>:3 2:2 "a":1]`},
		{map[float64]int{math.NaN(): 1, 0: 2}, "map[NaN:1 0:2]"},
		{(*panickingStringer)(nil), "<nil>"},
		{&panickingStringer{1}, "&{n:1} (String panicked: runtime error: index out of range [1] with length 1)"},
		{cyclic, "&{v:1 next:<cycle>}"},
		{self, "[<cycle>]"},
		{selfMap, "map[0:<cycle>]"},
		{l, "&<cycle>"},
		{[]*node{shared, shared}, "[&{v:2 next:<nil>} &{v:2 next:<nil>}]"},
		{make(chan int, 2), "chan int (len 0, cap 2)"},
		{strings.ToUpper, "func(string) string"},
	} {
		assert.Equal(t, c.expected, Text(c.value))
	}
}

func TestLargeValuesAreTruncated(t *testing.T) {
	var list *node
	counts := map[int]int{}
	for i := range 100_000 {
		list = &node{i, list}
		counts[i] = i
	}
	var sharedTree any
	for range 100 {
		sharedTree = []any{sharedTree, sharedTree}
	}
	for expected, value := range map[string]any{
		"(len 50000000)": make([]struct{}, 50_000_000),
		"(len 100000)":   counts,
		"(len 3000000)":  strings.Repeat("€", 1_000_000),
		"next:…":         list,
		"[[[":            sharedTree,
	} {
		text := Text(value)
		assert.Contains(t, text, expected)
		assert.NotContains(t, text, `\x`)
		assert.Less(t, len(text), 10_000)
		assert.Less(t, len(Pretty(value)), 200_000)
	}
	assert.Less(t, testing.AllocsPerRun(1, func() { Text(counts) }), 2000.0)
}

func TestPretty(t *testing.T) {
	long := strings.Repeat("x", 100)
	assert.Equal(t, "[\n  [1 2]\n  \""+long+"\"\n]", Pretty([]any{[]int{1, 2}, long}))
}

func TestResult(t *testing.T) {
	_, ok := Result()
	assert.False(t, ok)
	_, ok = Result(&struct{ Shown }{})
	assert.False(t, ok)
	b, ok := Result("a", 1, true)
	assert.True(t, ok)
	assert.Equal(t, map[string]any{Plain: `"a", 1, true`}, b.Data)
}

type card struct{ fault error }

func (card) HTML() string            { return "<i>card</i>" }
func (c *card) PNG() ([]byte, error) { return []byte("png"), c.fault }
func (card) SVG(int) string          { return "takes an argument" }

type panicking struct{}

func (panicking) Markdown() string { panic("no") }

type points float64

type plot struct{}

func (*plot) WriterTo(_, _ points, format string) (io.WriterTo, error) {
	return strings.NewReader(format), nil
}

func TestFormatMethods(t *testing.T) {
	assert.Equal(t, map[string]any{Plain: "{fault:<nil>}", HTML: "<i>card</i>", PNG: "cG5n"}, Bundle(card{}).Data)
	assert.Contains(t, Bundle(card{errors.New("no ink")}).Plain(), "PNG: no ink")
	assert.Equal(t, "{}\n(shown as text: panic: no)", Bundle(panicking{}).Plain())
	assert.Equal(t, map[string]any{Plain: "<nil>"}, Bundle((*card)(nil)).Data)
	assert.Equal(t, map[string]any{Plain: "*render.plot", PNG: "cG5n"}, Bundle(&plot{}).Data)
}

func TestImages(t *testing.T) {
	for width, expected := range map[int]int{8: 8, 10_000: 2000} {
		encoded, err := base64.StdEncoding.DecodeString(Bundle(image.NewGray(image.Rect(0, 0, width, 2))).Data[PNG].(string))
		require.NoError(t, err)
		config, err := png.DecodeConfig(bytes.NewReader(encoded))
		require.NoError(t, err)
		assert.Equal(t, expected, config.Width)
	}
	assert.Equal(t, map[string]any{Plain: "(0,0)-(1,1)"}, Bundle(image.Rect(0, 0, 1, 1)).Data)
	assert.Equal(t, map[string]any{Plain: "*image.Gray 0×0"}, Bundle(&image.Gray{}).Data)
	assert.NotContains(t, Bundle(image.Black).Data, PNG)
}

type identity int

func (n identity) Dims() (int, int) { return int(n), int(n) }

func (identity) At(r, c int) float64 {
	if r == c {
		return 1
	}
	return 0
}

func TestTables(t *testing.T) {
	type row struct {
		Name  string
		units int
	}
	for _, c := range []struct {
		value    any
		expected []string
	}{
		{[]row{{"<b>", 1}}, []string{">units<", ">&lt;b&gt;<", "1 row × 2 columns"}},
		{[]*row{nil, {"a", 1}}, []string{">a<", "2 rows"}},
		{make([]row, 1_000_000), []string{">999999<", ">…<", "1000000 rows"}},
		{[]any{map[string]any{"<a>": 1}, map[string]any{"b": nil}}, []string{">&lt;a&gt;<", ">b<", "&lt;nil&gt;"}},
		{[][]string{{"a"}, {"b", "c"}}, []string{">c<", "2 rows × 2 columns"}},
		{identity(1_000_000), []string{"1000000 rows × 1000000 columns"}},
	} {
		page, _ := Bundle(c.value).Data[HTML].(string)
		for _, expected := range c.expected {
			assert.Contains(t, page, expected)
		}
		assert.Less(t, len(page), 2*maxPagedBytes)
	}
	for _, value := range []any{[]int{1}, []row{}, []time.Time{{}}, []error{io.EOF}, []any{row{}, 1}} {
		assert.NotContains(t, Bundle(value).Data, HTML)
	}
	assert.Equal(t, "render.identity 2×2\n  1  0\n  0  1", Bundle(identity(2)).Plain())
}

func TestDiff(t *testing.T) {
	long := make([]int, 100_000)
	changed := make([]int, 100_000)
	changed[70_000] = 1
	a := &node{v: 1}
	b := &node{v: 2}
	a.next = a
	b.next = b
	pad := strings.Repeat("x", 100)
	for _, c := range []struct {
		left, right any
		expected    string
	}{
		{long, long, ""},
		{long, changed, "at [70000]:\n- 0\n+ 1"},
		{a, b, "at .v:\n- 1\n+ 2"},
		{1, "1", "- 1 (int)\n+ \"1\" (string)"},
		{[]int{}, []int(nil), "- []\n+ <nil>"},
		{[]int{1}, []int{1, 2}, "- len 1\n+ len 2\nat [1]:\n+ 2"},
		{map[string]int{"a": 1}, map[string]int{}, "at [\"a\"]:\n- 1"},
		{*big.NewInt(1), *big.NewInt(2), "- 1\n+ 2"},
		{"a\nb\nc", "a\nb \nc", "line 2:\n- \"b\\n\"\n+ \"b \\n\""},
		{"a\nc", "a\nb\nc", "line 2:\n+ \"b\\n\""},
		{pad + "a", pad + "b", "byte 100:\n- …\"" + pad[:24] + "a\"\n+ …\"" + pad[:24] + "b\""},
	} {
		assert.Equal(t, c.expected, Diff(c.left, c.right))
	}
	assert.Equal(t, maxDifferences, strings.Count(Diff(long, make([]int, 5)), "- "))
}
