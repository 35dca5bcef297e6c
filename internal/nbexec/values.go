package nbexec

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/types"
	"math"
	"math/cmplx"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// generateAssignment returns Go that assigns the value of text to the variable name. text is parsed first,
// and enters the code only as a literal.
func generateAssignment(name string, typ types.Type, text string) (string, error) {
	switch types.Unalias(typ).String() {
	case "time.Duration":
		duration, err := time.ParseDuration(text)
		if err != nil {
			return "", errors.New("expected a duration such as 1h30m or 250ms")
		}
		return fmt.Sprintf("%s = %d", name, duration), nil
	case "time.Time":
		timestamp, err := parseTime(text)
		return generateJSONDecode(name, strconv.Quote(timestamp.Format(time.RFC3339Nano))), err
	}
	basic, isBasic := typ.Underlying().(*types.Basic)
	if method, _, _ := types.LookupFieldOrMethod(typ, true, nil, "UnmarshalText"); method != nil && !strings.HasSuffix(typ.String(), "big.Int") {
		quoted, err := json.Marshal(text)
		return generateJSONDecode(name, string(quoted)), err
	}
	if !isBasic {
		return generateJSONDecode(name, text), json.Unmarshal([]byte(text), new(json.RawMessage))
	}
	value, err := parseLiteral(basic, text)
	if numErr, ok := errors.AsType[*strconv.NumError](err); ok {
		err = numErr.Err
	}
	return name + " = " + value, err
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if timestamp, err := time.Parse(layout, text); err == nil {
			return timestamp, nil
		}
	}
	return time.Time{}, errors.New("expected a time such as 2026-01-31 or 2026-01-31T09:30:00Z")
}

// generateJSONDecode returns Go that decodes the JSON data into name. It zeroes the variable first,
// since decoding would merge into a map or struct.
func generateJSONDecode(name, data string) string {
	return fmt.Sprintf(`import (%[1]sJSON "encoding/json"; %[1]sReflect "reflect"; %[1]sStrings "strings")
%[1]sReflect.ValueOf(&%[1]s).Elem().SetZero()
%[1]sDecoder := %[1]sJSON.NewDecoder(%[1]sStrings.NewReader(%[2]q))
%[1]sDecoder.DisallowUnknownFields()
if %[1]sError := %[1]sDecoder.Decode(&%[1]s); %[1]sError != nil { panic(%[1]sError.Error()) }`, name, data)
}

func parseLiteral(typ *types.Basic, text string) (string, error) {
	bits := 8 * int(types.SizesFor("gc", runtime.GOARCH).Sizeof(typ))
	switch info := typ.Info(); {
	case info&types.IsString != 0:
		return strconv.Quote(text), nil
	case info&types.IsBoolean != 0:
		value, err := strconv.ParseBool(strings.ToLower(text))
		return strconv.FormatBool(value), err
	case info&types.IsUnsigned != 0:
		value, err := strconv.ParseUint(text, detectBase(text), bits)
		if _, signedErr := strconv.ParseInt(text, detectBase(text), 64); err != nil && signedErr == nil {
			err = strconv.ErrRange
		}
		return strconv.FormatUint(value, 10), err
	case info&types.IsInteger != 0:
		value, err := strconv.ParseInt(text, detectBase(text), bits)
		return strconv.FormatInt(value, 10), err
	case info&types.IsFloat != 0:
		value, err := strconv.ParseFloat(text, bits)
		if err == nil && (math.IsInf(value, 0) || math.IsNaN(value)) {
			err = errNotFinite
		}
		return strconv.FormatFloat(value, 'g', -1, bits), err
	case info&types.IsComplex != 0:
		value, err := strconv.ParseComplex(text, bits)
		if err == nil && (cmplx.IsInf(value) || cmplx.IsNaN(value)) {
			err = errNotFinite
		}
		return strconv.FormatComplex(value, 'g', -1, bits), err
	}
	return "", errors.New("the type has no literal syntax")
}

var errNotFinite = errors.New("expected a finite number")

// detectBase allows 0x1f and 1_000, but reads a month such as 09 or 010 as decimal.
func detectBase(text string) int {
	if strings.ContainsAny(text, "xXoObB_") {
		return 0
	}
	return 10
}
