package state

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

// Router is an exchange, ready to route. It is immutable, so it needs no lock.
//
// Its bindings are sorted by path, and then by queue. Those that start with the same
// words are thus neighbours, and the list serves as a tree of words.
type Router struct {
	exchange proto.Exchange
	paths    []string // of each binding
}

// pathOf returns a key folded, and with a dot after every word.
func pathOf(key string) string { return proto.FoldRouting(key) + "." }

// Exchange returns the exchange, with its bindings by key and then by queue.
func (r *Router) Exchange() *proto.Exchange { return &r.exchange }

// find returns where a binding is, or would be.
func (r *Router) find(path, queue string) (at int, found bool) {
	return sort.Find(len(r.paths), func(i int) int {
		return cmp.Or(strings.Compare(path, r.paths[i]), strings.Compare(queue, r.exchange.Bindings[i].Queue))
	})
}

func (r *Router) clone() *Router {
	next := *r
	next.exchange.Bindings, next.paths = slices.Clone(r.exchange.Bindings), slices.Clone(r.paths)
	return &next
}

// with returns a copy that has the bindings too, and those of them that are new.
func (r *Router) with(bindings []proto.Binding) (next *Router, added []proto.Binding) {
	next = r.clone()
	for _, b := range bindings {
		path := pathOf(b.Key)
		if at, found := next.find(path, b.Queue); !found {
			next.exchange.Bindings, next.paths = slices.Insert(next.exchange.Bindings, at, b), slices.Insert(next.paths, at, path)
			added = append(added, b)
		}
	}
	return next, added
}

// without returns a copy that lacks the binding at an index.
func (r *Router) without(at int) *Router {
	next := r.clone()
	next.exchange.Bindings, next.paths = slices.Delete(next.exchange.Bindings, at, at+1), slices.Delete(next.paths, at, at+1)
	return next
}

// Routes returns the queues that a message with this key goes to, sorted, each once.
func (r *Router) Routes(key string) []string {
	s := search{router: r}
	root := branch{end: len(r.paths)}
	switch r.exchange.Kind {
	case proto.Fanout:
		for _, b := range r.exchange.Bindings {
			s.queues = append(s.queues, b.Queue)
		}
	case proto.Direct:
		s.accept(r.descend(root, pathOf(key)))
	case proto.Topic:
		s.match(root, pathOf(key))
	}
	slices.Sort(s.queues)
	return slices.Compact(s.queues)
}

// branch is the bindings, from start to before end, whose paths share their first depth bytes.
type branch struct{ start, end, depth int }

func (b branch) empty() bool { return b.start == b.end }

// descend returns the part of b whose paths go on with words.
func (r *Router) descend(b branch, words string) branch {
	paths := r.paths[b.start:b.end]
	skipped := sort.Search(len(paths), func(i int) bool { return paths[i][b.depth:] >= words })
	paths = paths[skipped:]
	count := sort.Search(len(paths), func(i int) bool { return !strings.HasPrefix(paths[i][b.depth:], words) })
	return branch{b.start + skipped, b.start + skipped + count, b.depth + len(words)}
}

// The wildcards, as words of a path.
const (
	oneWord  = "*."
	anyWords = "#."
)

// search is one key's way through a router. It meets each branch at most once for
// each of the key's words.
type search struct {
	router *Router
	queues []string
	// expanded has the branches after a # that have been tried. The first try has
	// the most words left, and so covers every later one.
	expanded map[branch]bool
}

// accept takes the bindings whose paths end at b. They sort first.
func (s *search) accept(b branch) {
	for i := b.start; i < b.end && len(s.router.paths[i]) == b.depth; i++ {
		s.queues = append(s.queues, s.router.exchange.Bindings[i].Queue)
	}
}

// match takes the bindings in b whose remaining words match those of rest.
func (s *search) match(b branch, rest string) {
	if b.empty() {
		return
	}
	s.expand(s.router.descend(b, anyWords), rest)
	if rest == "" {
		s.accept(b)
		return
	}
	word, after := cutWord(rest)
	s.match(s.router.descend(b, oneWord), after)
	if word != oneWord && word != anyWords {
		s.match(s.router.descend(b, word), after)
	}
}

// expand lets the # that leads to b stand for each number of words in turn.
func (s *search) expand(b branch, rest string) {
	if b.empty() || s.expanded[b] {
		return
	}
	if s.expanded == nil {
		s.expanded = map[branch]bool{}
	}
	s.expanded[b] = true
	for ; rest != ""; _, rest = cutWord(rest) {
		s.match(b, rest)
	}
	s.match(b, "")
}

func cutWord(path string) (word, rest string) {
	end := strings.IndexByte(path, '.') + 1
	return path[:end], path[end:]
}
