// Package display writes for people: tables, quantities and progress.
//
// Invariants:
//   - Every cell, field and line passes through Safe, so the only terminal
//     controls in the output are this package's own.
//
// It is not for import outside Flotilla, and may change in any release.
package display

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
)

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// Safe spells out, as Go would, all that a terminal might obey instead of
// showing: controls, direction overrides and bytes that are not UTF-8.
func Safe(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// SafeJSON returns the same JSON value, with escapes for the controls that JSON
// lets a string hold as they are.
func SafeJSON(raw []byte) string {
	var out strings.Builder
	for _, r := range strings.TrimSpace(string(raw)) {
		if r < ' ' || unicode.IsGraphic(r) { // the former can only be white space between tokens
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Count groups digits in threes.
func Count[N int | uint64](n N) string {
	text := fmt.Sprint(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Plural counts a noun whose plural takes an s.
func Plural[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Bytes rounds a size to a binary unit.
func Bytes(n uint64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1023.95 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// Ago says how long before now something happened. The zero time is never.
func Ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return max(time.Since(t), 0).Round(time.Second).String() + " ago"
}

// OneLine folds joined errors, and cobra's suggestions, into one safe line.
func OneLine(text string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "?\n\t", ": ")
	return Safe(strings.NewReplacer("\n\n", "; ", "\n\t", ", ", "\n", "; ").Replace(text))
}
