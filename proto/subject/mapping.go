package subject

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// maxDestBytes bounds the work that a mapping does for each subject.
const maxDestBytes = 4 << 10

// The words of these errors are those that NATS tools show.
var (
	errSubject     = errors.New("invalid subject")
	errDestination = errors.New("invalid mapping destination")
	errDestToken   = fmt.Errorf("%w: invalid transform", errDestination)
	errDestLength  = fmt.Errorf("%w: longer than %d bytes", errDestination, maxDestBytes)
	errFunction    = fmt.Errorf("%w: unknown function", errDestination)
	errIndex       = fmt.Errorf("%w: wildcard index out of range", errDestination)
	errFewArgs     = fmt.Errorf("%w: not enough arguments passed to the function", errDestination)
	errManyArgs    = fmt.Errorf("%w: too many arguments passed to the function", errDestination)
	errArgument    = fmt.Errorf("%w: function argument is invalid or in the wrong format", errDestination)
)

// Mapping rewrites the subjects that match a pattern. It is safe for concurrent use.
type Mapping struct {
	source string
	// width counts the source's tokens. The last stands for all the rest.
	width int
	steps []step // one for each token of the destination; none keeps the subject
}

// A step works out one or more tokens of the result.
type step func(subject string, tokens []string) string

// NewMapping compiles a mapping. An empty source matches everything, and an empty
// dest keeps the subject. Each token of dest is a literal, a final ">" if the
// source has one, or one of these, where i counts the source's "*" from 1:
//
//	$i, {{wildcard(i)}}       the token itself
//	{{partition(n,i...)}}     a hash below n of those tokens, or of the whole subject
//	{{random(n)}}             any number below n
//	{{split(i,separator)}}    the token, cut at each separator
//	{{splitFromLeft(i,n)}}    cut once, after n bytes; also splitFromRight
//	{{sliceFromLeft(i,n)}}    cut every n bytes; also sliceFromRight
//	{{left(i,n)}}             its first n bytes; also right
func NewMapping(source, dest string) (*Mapping, error) {
	m := &Mapping{source: cmp.Or(source, anyTail)}
	switch {
	case !ValidPattern(m.source):
		return nil, errSubject
	case len(dest) > maxDestBytes:
		return nil, errDestLength
	case dest == "":
		return m, nil
	}
	from, to := strings.Split(m.source, "."), strings.Split(dest, ".")
	m.width = len(from)
	stars := starsOf(from)
	for i, token := range to {
		s, err := stars.compile(token, i == len(to)-1)
		if err != nil {
			return nil, err
		}
		m.steps = append(m.steps, s)
	}
	if (from[len(from)-1] == anyTail) != (to[len(to)-1] == anyTail) {
		return nil, errSubject
	}
	return m, nil
}

// Apply returns what a valid subject maps to, which is valid too. A subject that
// does not match the source comes back as it is, with false.
func (m *Mapping) Apply(subject string) (mapped string, ok bool) {
	if ok = Match(m.source, subject); !ok || len(m.steps) == 0 {
		return subject, ok
	}
	tokens := strings.SplitN(subject, ".", m.width)
	var b strings.Builder
	b.Grow(2 * len(subject))
	for i, s := range m.steps {
		if i > 0 {
			b.WriteByte('.')
		}
		b.WriteString(s(subject, tokens))
	}
	return b.String(), true
}

// stars has the position of each "*" among a source's tokens.
type stars []int

func starsOf(tokens []string) (s stars) {
	for i, token := range tokens {
		if token == anyToken {
			s = append(s, i)
		}
	}
	return s
}

func (s stars) compile(token string, last bool) (step, error) {
	name, args, isCall := parseCall(token)
	switch {
	case isCall:
		compiled, err := s.compileCall(name, args)
		if err != nil {
			return nil, fmt.Errorf("%w in %.200s", err, token)
		}
		return compiled, nil
	case !Valid(token), token == anyTail && !last:
		return nil, errDestToken
	case token == anyToken:
		return nil, errSubject
	case token == anyTail:
		return func(_ string, tokens []string) string { return tokens[len(tokens)-1] }, nil
	}
	return func(string, []string) string { return token }, nil
}
