package render

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/base64"
	"errors"
	"html"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func init() { RegisterLocalPackage(reflect.TypeFor[node]().PkgPath()) }

func TestLibraryFieldsAreHidden(t *testing.T) {
	type derived strings.Reader
	type holder struct{ source io.Reader }
	reader := strings.NewReader("secret")
	for _, value := range []any{
		reader, (*derived)(reader), holder{reader}, []holder{{reader}}, []strings.Reader{*reader}, reflect.ValueOf(reader),
		map[string]*strings.Reader{"a": reader}, &io.LimitedReader{R: reader}, bufio.ReadWriter{Reader: bufio.NewReader(reader)},
	} {
		assert.NotContains(t, Text(value), "secret")
		for _, content := range Bundle(value).Data {
			assert.NotContains(t, content, "secret")
		}
	}
	assert.Equal(t, "&{R:&strings.Reader{…} N:3}", Text(&io.LimitedReader{R: reader, N: 3}))
	assert.Equal(t, "at .source:\nthe unexported fields of strings.Reader differ", Diff(holder{reader}, holder{strings.NewReader("other")}))
	var counter struct{ count atomic.Int32 }
	counter.count.Store(4)
	assert.Equal(t, "&{count:4}", Text(&counter))
}

func TestLargeMapShowsExtremeKeys(t *testing.T) {
	negated := map[int]int{}
	for i := range 50_000 {
		negated[i] = -i
	}
	assert.Regexp(t, `^map\[0:0 1:-1 2:-2 .* 19:-19 … 49995:-49995 .* 49999:-49999\] \(len 50000\)$`, Text(negated))
	assert.Regexp(t, `(?s)^  key   value\n    0       0\n.*\n    9      -9\n    …       …\n49990  -49990\n.*49999  -49999\n`, Bundle(negated).Plain())
}

func TestReadableScalars(t *testing.T) {
	day := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, `["é\n" 0x00ff 2024-03-01 12000000 []]`, Pretty([]any{[]byte("é\n"), []byte{0, 255}, day, 1.2e7, []byte{}}))
	assert.Contains(t, Pretty(bytes.Repeat([]byte("€"), 10_000)), `€"… (len 30000)`)
	assert.Equal(t, "[104 105], 1.2e+07", Inline([]byte("hi"), 1.2e7))
}

type sale struct {
	Region string
	Amount float64
	Day    time.Time
}

func (s sale) String() string { return s.Region + strings.Repeat(".", 40) }

func TestTextTable(t *testing.T) {
	day := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, `Region       Amount  Day
north   12000000.00  2024-03-01
"a\nb"         0.30  2024-03-01
東京          -2.25  2024-03-01
(3 rows × 3 columns)`, Bundle([]sale{{"north", 1.2e7, day}, {"a\nb", math.Nextafter(0.3, 1), day}, {"東京", -2.25, day}}).Plain())

	small := Bundle(map[string]int{"a": 1})
	assert.Equal(t, `map["a":1]`, small.Plain())
	assert.Contains(t, small.Data[HTML], ">key<")
	assert.Equal(t, "key  value\na        1\n(1 row × 2 columns)", small.TableText)
	assert.NotContains(t, Bundle(map[string]any{"a": []string{strings.Repeat("x", 55), strings.Repeat("y", 55)}}).Data, HTML)

	document := Bundle(map[string]any{"items": []string{strings.Repeat("x", 99), "y"}})
	assert.NotContains(t, document.Data, HTML)
	assert.Contains(t, document.Plain(), "\n    \"y\"\n")
}

func TestIteratorsAreReadOnlyIfReusable(t *testing.T) {
	assert.Equal(t, "key  value\na        1\n(1 row × 2 columns)", Bundle(maps.All(map[string]int{"a": 1})).Plain())
	assert.Contains(t, Bundle(slices.Values([]int{7})).Data[HTML], ">7<")
	lines := strings.Lines("a\nb")
	assert.Contains(t, Bundle(lines).Plain(), "display.Table")
	assert.Len(t, slices.Collect(lines), 2)

	table, err := NewTable(func(yield func(int) bool) {
		for yield(1) {
		}
	}, 3)
	require.NoError(t, err)
	assert.Contains(t, table.RenderText(), "the first 3 rows")
}

type mockRows struct {
	index, count int
	err          error
	isClosed     bool
}

func (*mockRows) Columns() ([]string, error) { return []string{"id", "name", "note"}, nil }
func (r *mockRows) Err() error               { return r.err }

func (r *mockRows) Next() bool {
	r.index++
	return r.index <= r.count
}

func (r *mockRows) Close() error {
	r.isClosed = true
	return nil
}

func (r *mockRows) Scan(destinations ...any) error {
	*destinations[0].(*any) = r.index
	*destinations[1].(*any) = []byte("ann")
	return nil
}

var _ sqlRows = (*sql.Rows)(nil)

func TestSQLRows(t *testing.T) {
	assert.Equal(t, "id  name   note\n 1  ann   <nil>\n(1 row × 3 columns)", Bundle(&mockRows{count: 1}).Plain())
	unboundedRows := &mockRows{count: math.MaxInt}
	assert.Contains(t, Bundle(unboundedRows).Plain(), "the first 5000 rows")
	assert.True(t, unboundedRows.isClosed)
	assert.Contains(t, Bundle(&mockRows{err: errors.New("connection lost")}).Plain(), "connection lost")
}

func TestSummary(t *testing.T) {
	table, err := NewFullTable([]map[string]any{{"n": 1.0, "s": "b"}, {"n": 2.0, "s": "a"}, {"n": 6.0, "s": "a"}, {"n": math.NaN()}})
	require.NoError(t, err)
	lines := strings.Split(table.Summarize().RenderText(), "\n")
	assert.Equal(t, summaryHeadings, strings.Fields(lines[0]))
	assert.Equal(t, strings.Fields("n float64 3 1 3 1 2 6 3 2.645751"), strings.Fields(lines[1]))
	assert.Equal(t, strings.Fields("s string 3 1 2 a b"), strings.Fields(lines[2]))
}

func TestSummaryDistinguishesNumbersThatConvertToOneFloat(t *testing.T) {
	for _, rows := range []any{[]int64{1 << 53, 1<<53 + 1, 1 << 53}, []int64{-1 << 53, -1<<53 - 1}, []any{1, 1.0, 1}, []int{7, 3, 7}} {
		table, err := NewFullTable(rows)
		require.NoError(t, err)
		assert.Equal(t, 2, table.summarizeColumn(0)["distinct"], rows)
	}
}

func TestCSVRecordsHaveHeadings(t *testing.T) {
	table, err := NewFullTable([][]string{{"\uFEFFcity", "zip", "people"}, {"Oslo", "0150", "9"}, {"Bergen", "5003", "10"}, {"Moss", "1530", ""}})
	require.NoError(t, err)
	lines := strings.Split(table.Summarize().RenderText(), "\n")
	assert.Equal(t, strings.Fields("city string 3 0 3 Bergen Oslo"), strings.Fields(lines[1]))
	assert.Equal(t, strings.Fields("zip string 3 0 3 0150 5003"), strings.Fields(lines[2]))
	assert.Equal(t, strings.Fields("people float64 2 1 2 9 9.5 10 9.5 0.707107"), strings.Fields(lines[3]))

	table, err = NewFullTable([][]string{{"a", "1"}, {"b", "2"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"0", "1"}, table.ListHeadings())
}

func TestEmbeddedFieldsAreColumns(t *testing.T) {
	type Address struct{ City, Zip string }
	type Label struct{ Name string }
	type customer struct {
		Address
		Label
		time.Time
		Name string
	}
	table, err := NewFullTable([]customer{{Address: Address{"Oslo", "0150"}}})
	require.NoError(t, err)
	assert.Equal(t, []string{"City", "Zip", "Label", "Time", "Name"}, table.ListHeadings())
	assert.Equal(t, "0150", table.GetCell(0, 1).String())
}

func TestPagerKeepsDataAsText(t *testing.T) {
	page := Bundle(slices.Repeat([]sale{{Region: "</script>"}}, 40)).Data[HTML].(string)
	assert.Equal(t, 1, strings.Count(page, "</script>"))
}

type mockEChart struct{}

func (mockEChart) RenderContent() []byte { return nil }
func (mockEChart) Validate()             {}

func (mockEChart) Render(w io.Writer) error {
	_, err := io.WriteString(w, "<script>\n  let option_a = {\"title\":\"</script><!--\"}\n</script>")
	return err
}

func TestEChartsKeepDataAsText(t *testing.T) {
	assert.Contains(t, html.UnescapeString(Bundle(mockEChart{}).Data[HTML].(string)), `"\u003c/script>\u003c!--"}`+"\n</script>")
}

func TestThinLinesSurviveDownsampling(t *testing.T) {
	img := image.NewGray(image.Rect(0, 0, 4000, 4))
	draw.Draw(img, img.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(img, image.Rect(101, 0, 102, 4), image.Black, image.Point{}, draw.Src)
	assert.Equal(t, color.RGBA{127, 127, 127, 255}, downsample(img).At(50, 0))
}

func TestBackgrounds(t *testing.T) {
	for foreground, expected := range map[color.Color]string{color.Black: "light", color.White: "dark"} {
		img := image.NewRGBA(image.Rect(0, 0, 2, 2))
		img.Set(0, 0, foreground)
		assert.Equal(t, expected, Bundle(img).Metadata["needs_background"])
	}
	var opaque bytes.Buffer
	require.NoError(t, png.Encode(&opaque, image.NewGray(image.Rect(0, 0, 2, 2))))
	assert.Empty(t, chooseBackground(base64.StdEncoding.EncodeToString(opaque.Bytes())))
	assert.Equal(t, `<svg style="background-color:white;" a=">"/>`, addSVGBackground(`<svg a=">"/>`))
	assert.Contains(t, addSVGBackground(`<svg style="enable-background:new"><g id="background"/></svg>`), "white")
	assert.NotContains(t, addSVGBackground(`<svg style="background: black"/>`), "white")
	assert.Contains(t, EncodeBundle(map[string]any{HTML: `<div><?xml version="1.0"?><svg></svg></div>`}).Data[HTML], "white")
	assert.Equal(t, `<svg style='background-color:white;fill:red'>`, addSVGBackground(`<svg style='fill:red'>`))
}
