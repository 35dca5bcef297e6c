package display

import (
	"encoding/json"
	"image"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/display/hook"
	"gotestcell/internal/output"
	"gotestcell/internal/worker/render"
)

type recorder struct {
	output.Sink
	shown, updates []output.Bundle
	clears         []bool
}

func (r *recorder) Display(b output.Bundle) { r.shown = append(r.shown, b) }
func (r *recorder) Update(b output.Bundle)  { r.updates = append(r.updates, b) }
func (r *recorder) Clear(wait bool)         { r.clears = append(r.clears, wait) }

func newRecorder() *recorder {
	r := &recorder{}
	hook.SetSink(r)
	return r
}

func TestMIMEFormats(t *testing.T) {
	for _, c := range []struct {
		show           func()
		mime, expected string
	}{
		{func() { Text("a") }, render.Plain, `"a"`},
		{func() { Markdown("**b**") }, render.Markdown, `"**b**"`},
		{func() { HTML("b") }, render.HTML, `"b"`},
		{func() { SVG("s") }, render.SVG, `"s"`},
		{func() { LaTeX("x^2") }, render.LaTeX, `"$$x^2$$"`},
		{func() { LaTeX("so $x$") }, render.LaTeX, `"so $x$"`},
		{func() { PNG([]byte("png")) }, render.PNG, `"cG5n"`},
		{func() { JPEG([]byte("png")) }, render.JPEG, `"cG5n"`},
		{func() { JSON(`{"a": 1}`) }, render.JSON, `{"a":1}`},
		{func() { MIME("application/geo+json", map[string]int{"a": 1}) }, "application/geo+json", `{"a":1}`},
		{func() { MIME("text/html; charset=utf-8", "b") }, render.HTML, `"b"`},
		{func() { Value(json.RawMessage(`[1]`)) }, render.Plain, `"[1]"`},
		{func() { Value(image.Pt(1, 2)) }, render.Plain, `"(1,2)"`},
	} {
		r := newRecorder()
		c.show()
		require.Len(t, r.shown, 1)
		sent, err := json.Marshal(r.shown[0].Data[c.mime])
		require.NoError(t, err)
		assert.Equal(t, c.expected, string(sent))
		assert.NotEmpty(t, r.shown[0].Plain())
	}
}

func TestInvalidDataPanicsWithCause(t *testing.T) {
	assert.PanicsWithError(t, "display: text/html needs a string or []byte, not int", func() { MIME(render.HTML, 1) })
	assert.PanicsWithError(t, `display: "html" is not a MIME type, such as "text/html"`, func() { MIME("html", "") })
	assert.Panics(t, func() { JSON("{") })
}

func TestHandleAndClear(t *testing.T) {
	r := newRecorder()
	h := New("loading")
	h.Markdown("done")
	Clear()
	Clear(true)
	assert.Equal(t, "loading", r.shown[0].Plain())
	assert.NotEmpty(t, r.shown[0].ID)
	assert.Equal(t, r.shown[0].ID, r.updates[0].ID)
	assert.Equal(t, []bool{false, true}, r.clears)
	_, hasResult := render.Result(h)
	assert.False(t, hasResult)
}

func TestProgressIsThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		bar := Progress(2000, "<a>")
		for range 1000 {
			bar.Add(1)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		require.Len(t, r.updates, 1)
		assert.Equal(t, "<a> ██████████░░░░░░░░░░ 50% 1000/2000, 100ms, 0s left", r.updates[0].Plain())
		bar.Set(2000)
		require.Len(t, r.updates, 2)
		assert.Contains(t, r.updates[1].Data[render.HTML], "&lt;a&gt;")
		assert.Contains(t, r.updates[1].Plain(), "100%")
	})
}
