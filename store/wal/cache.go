package wal

const (
	// cacheItemBytes is what an item costs besides its data.
	cacheItemBytes = 32
	// maxCacheItems bounds what the garbage collector must scan when entries are small.
	maxCacheItems = 1 << 16
)

// ticket names an item in the cache. The zero ticket names none.
type ticket uint64

// cache holds the data of the newest entries of all logs, first in, first out.
// Until an entry's batch is synced this is its only copy, so it stays whatever
// the limit; the queue bounds that excess.
type cache struct {
	items   []cacheItem
	evicted ticket // the first item's ticket is one more
	bytes   int64
	limit   int64
}

type cacheItem struct {
	data  []byte
	batch uint64
}

func (c *cache) add(data []byte, batch uint64) ticket {
	c.items = append(c.items, cacheItem{data, batch})
	c.bytes += cacheItemBytes + int64(len(data))
	return c.evicted + ticket(len(c.items))
}

func (c *cache) get(t ticket) ([]byte, bool) {
	if t <= c.evicted {
		return nil, false
	}
	return c.items[t-c.evicted-1].data, true
}

// forget lets go of the data of an item that nobody will ask for again.
func (c *cache) forget(t ticket) {
	if t > c.evicted {
		item := &c.items[t-c.evicted-1]
		c.bytes -= int64(len(item.data))
		item.data = nil
	}
}

// trim evicts items of synced batches until the cache is within its limits.
func (c *cache) trim(synced uint64) {
	for (c.bytes > c.limit || len(c.items) > maxCacheItems) && len(c.items) > 0 && c.items[0].batch <= synced {
		c.forget(c.evicted + 1)
		c.bytes -= cacheItemBytes
		c.items = c.items[1:]
		c.evicted++
	}
}
