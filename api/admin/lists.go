package admin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

const maxPage = 1000

var listParameters = []string{"search", "offset", "limit"}

// listPage returns the part of a list that the request asks for, and how many items its search finds.
func listPage[T any](c *call, fetch func(context.Context) ([]T, error), name func(T) string) (page []T, total int, err error) {
	offset, offsetErr := c.number("offset", 0, 0, math.MaxInt32)
	limit, limitErr := c.number("limit", math.MaxInt32, 1, maxPage)
	if err := cmp.Or(offsetErr, limitErr); err != nil {
		return nil, 0, err
	}
	all, err := fetch(c.ctx())
	if err != nil {
		return nil, 0, err
	}
	found := all
	if search := fold(c.query.Get("search")); search != "" {
		found = slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !strings.Contains(fold(name(item)), search) })
	}
	page = found[min(int(offset), len(found)):]
	return page[:min(int(limit), len(page))], len(found), nil
}

// fold ignores case, and lets a queue's name find its stream, which cannot have dots.
func fold(name string) string { return strings.ToLower(proto.QueueName(name)) }
