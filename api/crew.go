package api

import "sync"

// crew owns goroutines that requests start, and that may be asked for during a shutdown.
type crew struct {
	mu        sync.Mutex
	disbanded bool
	working   sync.WaitGroup
}

// start fails once the crew is disbanded.
func (c *crew) start(work func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.disbanded {
		return unavailable("this node is shutting down")
	}
	c.working.Go(work)
	return nil
}

// disband waits for the work that was started.
func (c *crew) disband() {
	c.mu.Lock()
	c.disbanded = true
	c.mu.Unlock()
	c.working.Wait()
}
