package leader

import "time"

// clock gives entries their time: the wall clock, except that it neither goes
// back nor stands still. While the stream is ahead of the wall clock, it runs a
// tenth slower, so that deadlines keep passing and the two meet again.
type clock struct {
	wall  func() time.Time
	last  int64
	at    time.Time // when it read last
	ahead int64     // of the wall clock, then
}

func (c *clock) read(now time.Time, streamTime int64) int64 {
	if !c.at.IsZero() {
		elapsed := int64(now.Sub(c.at))
		c.last += elapsed - elapsed/10
	}
	wall := c.wall().UnixNano()
	c.last, c.at = max(c.last, streamTime, wall), now
	c.ahead = c.last - wall
	return c.last
}

// when converts a time on the stream's clock to one for a timer. A far one comes
// early, in case the wall clock is stepped meanwhile.
func (c *clock) when(streamTime int64) time.Time {
	const longest, shortest = time.Minute, time.Millisecond
	if streamTime <= c.last {
		return c.at
	}
	return c.at.Add(min(max(time.Duration(streamTime-c.last), shortest), longest))
}
