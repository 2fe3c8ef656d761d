package httpguard

import "testing"

func TestNoTenantUsesUpAPool(t *testing.T) {
	pool := NewPool(640, Most)
	greedy, other := pool.Share("greedy"), pool.Share("other")
	for i, step := range []struct {
		share       Share
		delta, left int64
		crowded     bool
	}{
		{greedy, -280, 280, false},
		{greedy, -280, 0, true},
		{other, 0, 70, false},
		{greedy, -5000, -5000, true}, // an overdraft is its own trouble
		{other, -64, 6, true},
		{greedy, 5560, 504, false},
		{other, 64, 560, false},
		{pool.Whole(), 0, 640, false},
	} {
		if left := step.share.Add(step.delta); left != step.left || step.share.Crowded() != step.crowded {
			t.Errorf("step %d leaves %d, want %+v", i, left, step)
		}
	}
	if len(pool.held) != 0 || pool.taken != 0 {
		t.Errorf("the pool still has %v, and %d taken", pool.held, pool.taken)
	}
}
