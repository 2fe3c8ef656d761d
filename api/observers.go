package api

// StreamChange says what a request did to a stream.
type StreamChange uint8

// The changes.
const (
	StreamCreated StreamChange = iota + 1
	StreamUpdated
	StreamDeleted
)

// StreamObserver is told of each change that this node has served, whichever door
// it came through. It must not block.
type StreamObserver func(tenant, stream string, change StreamChange)

// ObserveStreams adds an observer. It must be called before the doors open.
func (s *Service) ObserveStreams(observer StreamObserver) {
	s.observers = append(s.observers, observer)
}

// MapChanged returns a channel that closes at the next change of this node's map of streams.
func (s *Service) MapChanged() <-chan struct{} { return s.meta.Changed() }

func (t *Tenant) tellObservers(stream string, change StreamChange) {
	for _, observe := range t.service.observers {
		observe(t.name, stream, change)
	}
}
