package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/client/admin"
)

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value *T
	words []string
}

func (choice[T]) Type() string     { return "word" }
func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Set(text string) error {
	if !slices.Contains(c.words, text) {
		return fmt.Errorf("choose from %s", strings.Join(c.words, ", "))
	}
	*c.value = T(text)
	return nil
}

// size is a flag that takes bytes. As in a node's settings, KB is 1024 of them.
type size uint64

func (*size) Type() string     { return "size" }
func (s *size) String() string { return strconv.FormatUint(uint64(*s), 10) }

func (s *size) Set(text string) error {
	unit := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 64)
	shift, known := map[string]int{
		"": 0, "B": 0, "K": 10, "KB": 10, "KIB": 10, "M": 20, "MB": 20, "MIB": 20,
		"G": 30, "GB": 30, "GIB": 30, "T": 40, "TB": 40, "TIB": 40,
	}[strings.ToUpper(strings.TrimSpace(unit))]
	if err != nil || !known || n > math.MaxInt64>>shift {
		return errors.New("want a whole size, such as 512KB or 10GB")
	}
	*s = size(n << shift)
	return nil
}

// span is a flag that takes a Go duration, or whole days.
type span admin.Duration

func (*span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return "0" // which help does not show as a default
	}
	return time.Duration(*s).String()
}

func (s *span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, found := strings.CutSuffix(text, "d"); found {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || d < 0 {
		return errors.New("want a duration, such as 30s, 12h or 7d")
	}
	*s = span(d)
	return nil
}

// spans is a flag that takes spans with commas between.
type spans []admin.Duration

func (*spans) Type() string     { return "durations" }
func (s *spans) String() string { return strings.Join(collect(*s, admin.Duration.String), ",") }

func (s *spans) Set(text string) error {
	*s = spans{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		var one span
		if err := one.Set(word); err != nil {
			return err
		}
		*s = append(*s, admin.Duration(one))
	}
	return nil
}
