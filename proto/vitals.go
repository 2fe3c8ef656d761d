package proto

// Vitals are one node's readings, for metrics. Totals run from the start of its process.
type Vitals struct {
	Ready           bool
	Online, Offline int // nodes, as this one sees them
	FreeBytes       uint64
	Shortage        Shortage
	// HeldBack counts the writes that had to wait for room at this gateway.
	HeldBack uint64
	Meta     MetaVitals
	Replicas ReplicaVitals
}

// MetaVitals are those of a node's member of the meta group.
type MetaVitals struct {
	HasLeader, Leading bool
	Elections          uint64 // that it has won
	Repairs            uint64 // of its files, in place or as a new member
}

// ReplicaVitals are those of all of a node's replicas.
type ReplicaVitals struct {
	// These leave out the cluster's own streams.
	Held, Leading, Leaderless int
	// Damaged ones are out of service, or await a repair.
	Damaged int

	Elections         uint64 // won, but for a new stream's first
	Repairs, Rebuilds uint64 // in place, and as a new member
	DeadLetters       uint64 // made by streams while they were led here
}

// LedStream is a stream as its leader last saw it. The reading is not linearizable.
type LedStream struct {
	Tenant, Name    string
	Messages, Bytes uint64
	DeadLetters     int // that wait for their target
	Replicas        []ReplicaInfo
	Consumers       []ConsumerLag
}

// ConsumerLag is how far behind a durable consumer is, or a group of a stream queue.
type ConsumerLag struct {
	Stream   string `json:"stream"`
	Consumer string `json:"consumer"`
	// Lag counts the messages that it has yet to be sent, or a stream queue's group to commit.
	Lag     uint64 `json:"lag"`
	Unacked uint64 `json:"unacked"`
}
