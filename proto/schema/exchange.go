package schema

// The values of ExchangeConfig.Type: how a routing key is compared with a binding's.
const (
	TypeDirect = "direct" // whole
	TypeFanout = "fanout" // not at all
	TypeTopic  = "topic"  // word by word: * matches one, and # any number
)

// ExchangeConfig declares an exchange. The case of its name does not count.
type ExchangeConfig struct {
	Name string `json:"name"`
	Type string `json:"type"` // TypeDirect by default
	// Durable is only kept to be read back: every exchange lasts.
	Durable bool `json:"durable"`
}

// Exchange routes messages to queues.
type Exchange struct {
	Name     string    `json:"name"`
	Type     string    `json:"type"`
	Durable  bool      `json:"durable"`
	Bindings []Binding `json:"bindings"` // by key, and then by queue
}

// Binding sends an exchange's messages that match Key to a queue, which the first of
// them creates if it is missing. The case of Key does not count.
type Binding struct {
	Queue string `json:"queue"`
	Key   string `json:"key"`
}

// Exchanges lists a tenant's exchanges, by name.
type Exchanges struct {
	Exchanges []Exchange `json:"exchanges"`
	Total     int        `json:"total"` // on all pages
}
