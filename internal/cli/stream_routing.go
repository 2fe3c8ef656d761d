package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/flotillamq/flotilla/client/admin"
)

// These flags take words with spaces between, since subjects and their mappings may
// hold any other separator. An empty value is none. "stream info" spells them alike.
func routingFlags(flags *pflag.FlagSet, config *admin.StreamConfig) {
	flags.Var((*transformFlag)(&config.Transform), "transform", "store the subjects that match under others, as `SOURCE=DEST`")
	flags.Var((*republishFlag)(&config.Republish), "republish", "send stored messages on, as `'SOURCE=DEST [headers-only]'`")
	flags.Var((*sourceFlag)(&config.Mirror), "mirror",
		"be a copy of `'STREAM [OPTION...]'`; the options are filter=PATTERN, transform=SOURCE=DEST, start-seq=N and start-time=TIME")
	flags.Var((*sourcesFlag)(&config.Sources), "source", "also store the messages of `'STREAM [OPTION...]'`; repeatable")
}

type transformFlag admin.Transform

func (*transformFlag) Type() string { return "mapping" }

func (t *transformFlag) String() string {
	if *t == (transformFlag{}) {
		return ""
	}
	return t.Source + "=" + t.Dest
}

func (t *transformFlag) Set(text string) error {
	source, dest, found := strings.Cut(text, "=")
	if !found && text != "" {
		return errors.New("want SOURCE=DEST, such as 'orders.*=archive.$1'")
	}
	*t = transformFlag{Source: source, Dest: dest}
	return nil
}

const headersOnlyWord = " headers-only"

type republishFlag admin.Republish

func (*republishFlag) Type() string { return "mapping" }

func (r *republishFlag) String() string {
	text := (&transformFlag{Source: r.Source, Dest: r.Dest}).String()
	if r.HeadersOnly {
		text += headersOnlyWord
	}
	return text
}

func (r *republishFlag) Set(text string) error {
	var t transformFlag
	text, headersOnly := strings.CutSuffix(text, headersOnlyWord)
	err := t.Set(text)
	*r = republishFlag{Source: t.Source, Dest: t.Dest, HeadersOnly: headersOnly}
	return err
}

type sourceFlag admin.Source

func (*sourceFlag) Type() string { return "source" }

func (s *sourceFlag) String() string {
	text := s.Stream
	if s.Filter != "" {
		text += " filter=" + s.Filter
	}
	for _, t := range s.Transforms {
		text += " transform=" + t.Source + "=" + t.Dest
	}
	if s.StartSeq != 0 {
		text += fmt.Sprint(" start-seq=", s.StartSeq)
	}
	if !s.StartTime.IsZero() {
		text += " start-time=" + s.StartTime.Format(time.RFC3339Nano)
	}
	return text
}

func (s *sourceFlag) Set(text string) error {
	*s = sourceFlag{}
	for i, word := range strings.Fields(text) {
		if i == 0 {
			s.Stream = word
		} else if err := s.setOption(word); err != nil {
			return fmt.Errorf("%s: %w", word, err)
		}
	}
	return nil
}

func (s *sourceFlag) setOption(word string) (err error) {
	switch name, value, _ := strings.Cut(word, "="); {
	case value == "":
		return errors.New("want an option with a value, such as filter=orders.eu.>")
	case name == "filter":
		s.Filter = value
	case name == "transform":
		var t transformFlag
		err = t.Set(value)
		s.Transforms = append(s.Transforms, admin.Transform(t))
	case name == "start-seq":
		s.StartSeq, err = strconv.ParseUint(value, 10, 64)
	case name == "start-time":
		s.StartTime, err = time.Parse(time.RFC3339, value)
	default:
		return errors.New("choose from filter, transform, start-seq, start-time")
	}
	return err
}

type sourcesFlag []admin.Source

func (*sourcesFlag) Type() string { return "source" }

func (s *sourcesFlag) String() string {
	return strings.Join(collect(*s, func(source admin.Source) string { return (*sourceFlag)(&source).String() }), ", ")
}

func (s *sourcesFlag) Set(text string) error {
	var source sourceFlag
	if err := source.Set(text); err != nil {
		return err
	}
	if source.Stream == "" {
		*s = sourcesFlag{}
	} else {
		*s = append(*s, admin.Source(source))
	}
	return nil
}
