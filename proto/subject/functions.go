package subject

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// parseCall reads "$1" or "{{name(a, b)}}". The name is in lower case, and is empty
// if the braces hold no call. Other tokens that start with "$" are literals.
func parseCall(token string) (name string, args []string, isCall bool) {
	if index, found := strings.CutPrefix(token, "$"); found {
		_, err := strconv.Atoi(index)
		return "wildcard", []string{index}, err == nil
	}
	if len(token) <= len("{{}}") || !strings.HasPrefix(token, "{{") || !strings.HasSuffix(token, "}}") {
		return "", nil, false
	}
	name, list, _ := strings.Cut(strings.TrimSpace(token[2:len(token)-2]), "(")
	list, closed := strings.CutSuffix(list, ")")
	if !closed {
		return "", nil, true
	}
	if list != "" {
		for arg := range strings.SplitSeq(list, ",") {
			args = append(args, strings.TrimSpace(arg))
		}
	}
	return strings.ToLower(strings.TrimSpace(name)), args, true
}

func (s stars) compileCall(name string, args []string) (step, error) {
	switch name {
	case "wildcard":
		return s.edit(args, 1, func(token string) string { return token })
	case "partition":
		return s.partition(args)
	case "random":
		return random(args)
	case "split":
		return s.split(args)
	}
	if cut := cuts[name]; cut != nil {
		return s.cut(args, cut)
	}
	return nil, errFunction
}

// cuts are the functions of a token and a length, which is within the token.
var cuts = map[string]func(token string, n int) string{
	"left":           func(t string, n int) string { return t[:n] },
	"right":          func(t string, n int) string { return t[len(t)-n:] },
	"splitfromleft":  func(t string, n int) string { return slice(t, n, len(t)) },
	"splitfromright": func(t string, n int) string { return slice(t, len(t)-n, len(t)) },
	"slicefromleft":  func(t string, n int) string { return slice(t, n, n) },
	"slicefromright": func(t string, n int) string { return slice(t, (len(t)-1)%n+1, n) },
}

// slice cuts a token after its first bytes, and from there on at every stride.
func slice(token string, first, stride int) string {
	b := append(make([]byte, 0, 2*len(token)), token[:first]...)
	for rest := token[first:]; rest != ""; {
		n := min(stride, len(rest))
		b, rest = append(append(b, '.'), rest[:n]...), rest[n:]
	}
	return string(b)
}

func (s stars) cut(args []string, cut func(string, int) string) (step, error) {
	if err := checkArity(args, 2); err != nil {
		return nil, err
	}
	n, err := number(args[1])
	if err != nil {
		return nil, err
	}
	return s.edit(args, 2, func(token string) string {
		if n == 0 || n >= len(token) {
			return token
		}
		return cut(token, n)
	})
}

func (s stars) split(args []string) (step, error) {
	if len(args) == 2 && args[1] != "" && !Valid(args[1]) {
		return nil, errArgument
	}
	return s.edit(args, 2, func(token string) string {
		pieces := slices.DeleteFunc(strings.Split(token, args[1]), func(piece string) bool { return piece == "" })
		if len(pieces) == 0 {
			return token // only separators, and a subject can have no empty token
		}
		return strings.Join(pieces, ".")
	})
}

// edit returns the step that applies f to the token which the first argument names.
func (s stars) edit(args []string, arity int, f func(token string) string) (step, error) {
	if err := checkArity(args, arity); err != nil {
		return nil, err
	}
	at, err := s.position(args[0])
	return func(_ string, tokens []string) string { return f(tokens[at]) }, err
}

// partition must hash as nats-server does, so that a key keeps its partition when
// a stream moves here: 32-bit FNV-1a of the tokens, with nothing between them.
func (s stars) partition(args []string) (step, error) {
	if len(args) == 0 {
		return nil, errArgument
	}
	n, err := number(args[0])
	positions := make([]int, len(args)-1)
	for i := 0; i < len(positions) && err == nil; i++ {
		positions[i], err = s.position(args[i+1])
	}
	return func(subject string, tokens []string) string {
		hash := fnv.New32a() // whose Write cannot fail
		if len(positions) == 0 {
			_, _ = hash.Write([]byte(subject))
		}
		for _, at := range positions {
			_, _ = hash.Write([]byte(tokens[at]))
		}
		return strconv.Itoa(int(hash.Sum32() % uint32(max(n, 1))))
	}, err
}

func random(args []string) (step, error) {
	if err := checkArity(args, 1); err != nil {
		return nil, err
	}
	n, err := number(args[0])
	return func(string, []string) string { return strconv.Itoa(rand.IntN(max(n, 1))) }, err
}

func (s stars) position(arg string) (int, error) {
	switch i, err := strconv.Atoi(arg); {
	case err != nil:
		return 0, errArgument
	case i < 1 || i > len(s):
		return 0, errIndex
	default:
		return s[i-1], nil
	}
}

func number(arg string) (int, error) {
	n, err := strconv.ParseInt(arg, 10, 32)
	if err != nil || n < 0 {
		return 0, errArgument
	}
	return int(n), nil
}

func checkArity(args []string, want int) error {
	switch {
	case len(args) < want:
		return errFewArgs
	case len(args) > want:
		return errManyArgs
	}
	return nil
}
