package lab

import (
	"fmt"
	"math"
	"strconv"
)

// Unit says how to print a value. Times are held in seconds, and sizes in bytes.
type Unit int

// The units.
const (
	PerSecond Unit = iota
	Seconds
	Milliseconds
	Microseconds
	ShareOfCore
	Bytes
	Kilobytes
	Megabytes
	Bandwidth
	Count
	Ratio
)

// Split returns a value's digits, and what follows them.
func (u Unit) Split(v float64) (digits, suffix string) {
	whole := func(v float64) string { return WithCommas(int(math.Round(v))) }
	switch u {
	case PerSecond:
		return whole(v), "/s"
	case Seconds:
		return fmt.Sprintf("%.3f", v), " s"
	case Milliseconds:
		return fmt.Sprintf("%.2f", v*1e3), " ms"
	case Microseconds:
		return fmt.Sprintf("%.1f", v*1e6), " µs"
	case ShareOfCore:
		return fmt.Sprintf("%.1f", v*100), "% of a core"
	case Bytes:
		return whole(v), " B"
	case Kilobytes:
		return whole(v / (1 << 10)), " KB"
	case Megabytes:
		return WithCommas(int(v / (1 << 20))), " MB"
	case Bandwidth:
		return whole(v / (1 << 20)), " MB/s"
	case Count:
		return whole(math.Ceil(v)), ""
	default:
		if v >= 100 { // where %g would soon use an exponent
			return whole(v), "×"
		}
		return fmt.Sprintf("%.3g", v), "×"
	}
}

// Format returns "-" for what is no number.
func (u Unit) Format(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return "-"
	}
	digits, suffix := u.Split(v)
	return digits + suffix
}

// WithCommas groups the thousands.
func WithCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", WithCommas(n/1000), n%1000)
}
