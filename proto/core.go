package proto

// CoreMessage is a message for whoever listens now. It is neither stored nor
// replicated. Its receiver must not keep it, or its slices, past the call.
type CoreMessage struct {
	Subject string // decides who gets it
	// Shown, if set, is the subject that subscribers see: a stream's message
	// travels to an inbox, but keeps its own subject.
	Shown  string
	Reply  string
	Header []byte
	Body   []byte
	// Origin is the connection that published it on this node, or zero.
	Origin uint64
	// Posted says that a client published it, or a stream republished it. Replies and deliveries of the cluster are counted elsewhere.
	Posted bool
}

// Subscription is an interest in core messages.
type Subscription struct {
	Pattern string
	// Queue names a group of which only one member gets each message.
	Queue string
	// SkipOrigin, if set, leaves out the messages with that Origin.
	SkipOrigin uint64
	// Congested, if set, returns nil while the subscriber has room, or else a channel
	// that closes when it may have. A queue group prefers its other members meanwhile.
	Congested func() <-chan struct{}
}
