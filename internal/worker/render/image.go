package render

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"reflect"
)

// maxImageSide is the width or height in pixels above which an image is downsampled.
const maxImageSide = 2048

func addImage(mimeData map[string]any, v reflect.Value) error {
	img, description := describeImage(v)
	if img == nil {
		return nil
	}
	mimeData[Plain] = description
	if img.Bounds().Empty() {
		return nil
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, downsample(img)); err != nil {
		return err
	}
	mimeData[PNG] = Encode(PNG, encoded.Bytes())
	return nil
}

// maxSampleCount bounds the pixels that downsample reads, since an image may compute them on demand.
const maxSampleCount = 1 << 28

// downsample averages each square of pixels, so that a line of one pixel remains visible.
func downsample(img image.Image) image.Image {
	bounds := img.Bounds()
	step := (max(bounds.Dx(), bounds.Dy())-1)/maxImageSide + 1
	if step == 1 {
		return img
	}
	getColor := func(x, y int) (r, g, b, a uint32) { return img.At(x, y).RGBA() }
	if rgbaImage, ok := img.(image.RGBA64Image); ok && !IsUserPackage(dereference(reflect.ValueOf(img)).Type().PkgPath()) {
		// RGBA64At does not allocate. A user's type may embed it and override only At.
		getColor = func(x, y int) (r, g, b, a uint32) { return rgbaImage.RGBA64At(x, y).RGBA() }
	}
	stride := int(math.Sqrt(float64(bounds.Dx())*float64(bounds.Dy())/maxSampleCount)) + 1
	scaled := image.NewRGBA(image.Rect(0, 0, (bounds.Dx()-1)/step+1, (bounds.Dy()-1)/step+1))
	for y := range scaled.Rect.Dy() {
		for x := range scaled.Rect.Dx() {
			square := image.Rect(x*step, y*step, (x+1)*step, (y+1)*step).Add(bounds.Min).Intersect(bounds)
			scaled.SetRGBA64(x, y, averageColors(getColor, square, stride))
		}
	}
	return scaled
}

func averageColors(getColor func(x, y int) (r, g, b, a uint32), area image.Rectangle, stride int) color.RGBA64 {
	var red, green, blue, alpha, count uint64
	for y := area.Min.Y; y < area.Max.Y; y += stride {
		for x := area.Min.X; x < area.Max.X; x += stride {
			r, g, b, a := getColor(x, y)
			red += uint64(r)
			green += uint64(g)
			blue += uint64(b)
			alpha += uint64(a)
			count++
		}
	}
	return color.RGBA64{R: uint16(red / count), G: uint16(green / count), B: uint16(blue / count), A: uint16(alpha / count)}
}

// The size of a plot, in points.
const plotWidth, plotHeight = 6 * 72.0, 4 * 72.0

// addPlot draws whatever has the method of gonum's plots:
//
//	WriterTo(w, h vg.Length, format string) (io.WriterTo, error)
func addPlot(mimeData map[string]any, v reflect.Value) error {
	method := getReceiver(v).MethodByName("WriterTo")
	if !method.IsValid() || !isPlotMethod(method.Type()) {
		return nil
	}
	mimeData[Plain] = getTypeName(v.Type())
	length := method.Type().In(0)
	results := method.Call([]reflect.Value{
		reflect.ValueOf(plotWidth).Convert(length), reflect.ValueOf(plotHeight).Convert(length), reflect.ValueOf("png"),
	})
	if err, failed := results[1].Interface().(error); failed {
		return err
	}
	var encoded bytes.Buffer
	if _, err := results[0].Interface().(io.WriterTo).WriteTo(&encoded); err != nil {
		return err
	}
	mimeData[PNG] = Encode(PNG, encoded.Bytes())
	return nil
}

func isPlotMethod(method reflect.Type) bool {
	return method.NumIn() == 3 && method.In(0).Kind() == reflect.Float64 && method.In(1) == method.In(0) &&
		method.In(2) == reflect.TypeFor[string]() &&
		method.NumOut() == 2 && method.Out(0) == reflect.TypeFor[io.WriterTo]() && method.Out(1) == errorType
}
