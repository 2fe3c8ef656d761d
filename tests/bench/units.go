package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// unit says how to print a value. Times are held in seconds, and sizes in bytes.
type unit int

const (
	perSecond unit = iota
	seconds
	milliseconds
	microseconds
	shareOfCore
	byteCount
	megabytes
	bandwidth
	count
	ratio
)

// split returns a value's digits, and what follows them.
func (u unit) split(v float64) (digits, suffix string) {
	whole := func(v float64) string { return withCommas(int(math.Round(v))) }
	switch u {
	case perSecond:
		return whole(v), "/s"
	case seconds:
		return fmt.Sprintf("%.3f", v), " s"
	case milliseconds:
		return fmt.Sprintf("%.2f", v*1e3), " ms"
	case microseconds:
		return fmt.Sprintf("%.1f", v*1e6), " µs"
	case shareOfCore:
		return fmt.Sprintf("%.1f", v*100), "% of a core"
	case byteCount:
		return whole(v), " B"
	case megabytes:
		return withCommas(int(v / (1 << 20))), " MB"
	case bandwidth:
		return whole(v / (1 << 20)), " MB/s"
	case count:
		return whole(math.Ceil(v)), ""
	default:
		if v >= 100 { // where %g would soon use an exponent
			return whole(v), "×"
		}
		return fmt.Sprintf("%.3g", v), "×"
	}
}

func (u unit) format(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return "-"
	}
	digits, suffix := u.split(v)
	return digits + suffix
}

// spread returns the median of some runs, with the least and the greatest if there are several.
func (u unit) spread(values []float64) string {
	switch len(values) {
	case 0:
		return "-"
	case 1:
		return u.format(values[0])
	}
	least, _ := u.split(slices.Min(values))
	greatest, _ := u.split(slices.Max(values))
	return fmt.Sprintf("%s (%s to %s)", u.format(median(values)), least, greatest)
}

func withCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
