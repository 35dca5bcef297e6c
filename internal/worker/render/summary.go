package render

import (
	"math"
	"reflect"
	"slices"
	"time"
)

var summaryHeadings = []string{"column", "type", "count", "missing", "distinct", "min", "median", "max", "mean", "stddev"}

// Summarize returns a table that describes each column of t in one row.
func (t *Table) Summarize() *Table {
	rows := make([]map[string]any, t.ColumnCount)
	for column := range rows {
		rows[column] = t.summarizeColumn(column)
	}
	return &Table{
		RowCount: len(rows), ColumnCount: len(summaryHeadings), isKeyed: true,
		heading: func(column int) string { return summaryHeadings[column] },
		cell:    func(row, column int) reflect.Value { return reflect.ValueOf(rows[row][summaryHeadings[column]]) },
	}
}

// summarizeColumn returns the statistics that apply to the column, by heading. nil and NaN are missing.
func (t *Table) summarizeColumn(column int) map[string]any {
	values := make([]reflect.Value, 0, t.RowCount)
	var numbers []float64
	var instants []time.Time
	typeName := ""
	for row := range t.RowCount {
		v := t.GetCell(row, column)
		number, isNumber := GetNumber(v)
		if !v.IsValid() || math.IsNaN(number) {
			continue
		}
		if len(values) == 0 {
			typeName = getTypeName(v.Type())
		} else if v.Type() != values[0].Type() {
			typeName = "mixed"
		}
		values = append(values, v)
		if isNumber {
			numbers = append(numbers, number)
		}
		if instant, isTime := GetTime(v); isTime {
			instants = append(instants, instant)
		}
	}
	summary := map[string]any{"column": t.heading(column), "type": typeName, "count": len(values), "missing": t.RowCount - len(values)}
	switch {
	case len(values) == 0:
	case len(numbers) == len(values):
		addStatistics(summary, numbers, typeName == "time.Duration")
		// Counting in the sorted numbers is much faster than hashing, if their conversion was exact.
		if typeName != "mixed" && max(-numbers[0], numbers[len(numbers)-1]) < 1<<53 {
			summary["distinct"] = len(slices.Compact(numbers))
			return summary
		}
	case len(instants) == len(values):
		summary["min"] = slices.MinFunc(instants, time.Time.Compare)
		summary["max"] = slices.MaxFunc(instants, time.Time.Compare)
	case typeName != "mixed" && values[0].Kind() == reflect.String:
		summary["min"] = slices.MinFunc(values, compareKeys).Interface()
		summary["max"] = slices.MaxFunc(values, compareKeys).Interface()
	}
	summary["distinct"] = countDistinct(values)
	return summary
}

func countDistinct(values []reflect.Value) int {
	distinct := map[any]bool{}
	for _, v := range values {
		if instant, isTime := GetTime(v); isTime {
			distinct[instant.UTC()] = true
		} else if data, isBytes := getBytes(v); isBytes {
			distinct[string(data)] = true
		} else if v.Comparable() {
			distinct[v.Interface()] = true
		} else {
			distinct[Text(v.Interface())] = true
		}
	}
	return len(distinct)
}

// addStatistics sorts numbers, and adds their statistics to summary. stddev is that of a sample.
func addStatistics(summary map[string]any, numbers []float64, isDuration bool) {
	slices.Sort(numbers)
	count := len(numbers)
	var sum, squareSum float64
	for _, number := range numbers {
		sum += number
	}
	mean := sum / float64(count)
	for _, number := range numbers {
		squareSum += (number - mean) * (number - mean)
	}
	statistics := map[string]float64{"min": numbers[0], "median": (numbers[(count-1)/2] + numbers[count/2]) / 2, "max": numbers[count-1], "mean": mean}
	if count > 1 {
		statistics["stddev"] = math.Sqrt(squareSum / float64(count-1))
	}
	for name, statistic := range statistics {
		summary[name] = statistic
		if isDuration {
			summary[name] = time.Duration(statistic)
		}
	}
}
