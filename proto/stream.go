package proto

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/proto/subject"
)

// Bounds on configuration.
const (
	MaxReplicas  = 5
	MaxNameBytes = 255
)

// Bounds on a list of subjects or filters. Overlaps are sought while a log entry is
// applied, and a pattern with a wildcard may have to be compared with every other.
const (
	maxPatterns    = 32768
	maxComparisons = 1 << 20 // those with wildcards, times all
	// maxRivalComparisons is between a consumer and the rest of its work queue's.
	maxRivalComparisons = 4 * maxComparisons
)

// Retention says when a stream lets a message go, besides its limits.
type Retention string

// The retention policies.
const (
	RetainLimits    Retention = "limits"
	RetainInterest  Retention = "interest"  // once no consumer needs it
	RetainWorkQueue Retention = "workqueue" // once it is acknowledged
)

// StreamConfig is a stream's configuration, with every default filled in by
// the front door.
type StreamConfig struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	Subjects    []string          `json:"subjects,omitempty"`
	Retention   Retention         `json:"retention"`
	Replicas    int               `json:"replicas"`
	// Tags must all be on a node for it to hold a replica.
	Tags []string `json:"tags,omitempty"`
	// ExcludedTags must not be. SpreadBy is a tag's key, such as "az", whose value
	// must differ between replicas. Cluster admits only nodes tagged cluster:<it>.
	ExcludedTags []string `json:"excluded_tags,omitempty"`
	SpreadBy     string   `json:"spread_by,omitempty"`
	Cluster      string   `json:"cluster,omitempty"`

	MaxMessages    uint64        `json:"max_messages,omitempty"`
	MaxBytes       uint64        `json:"max_bytes,omitempty"`
	MaxAge         time.Duration `json:"max_age,omitempty"`
	MaxMessageSize uint64        `json:"max_message_size,omitempty"` // header and body
	MaxPerSubject  uint64        `json:"max_per_subject,omitempty"`
	MaxConsumers   int           `json:"max_consumers,omitempty"`
	// DiscardNew refuses a message at MaxMessages or MaxBytes instead of dropping
	// the oldest. DiscardNewPerSubject does so at MaxPerSubject too.
	DiscardNew           bool `json:"discard_new,omitempty"`
	DiscardNewPerSubject bool `json:"discard_new_per_subject,omitempty"`

	DuplicateWindow time.Duration `json:"duplicate_window,omitempty"`
	DenyDelete      bool          `json:"deny_delete,omitempty"`
	DenyPurge       bool          `json:"deny_purge,omitempty"`

	// Sealed refuses every change to the messages, for good.
	Sealed bool `json:"sealed,omitempty"`
	// FirstSeq is the sequence of a new stream's first message.
	FirstSeq uint64 `json:"first_seq,omitempty"`
	Compress bool   `json:"compress,omitempty"`

	// These let publishes set Rollup, TTL, More and FireAt.
	AllowRollup    bool `json:"allow_rollup,omitempty"`
	AllowTTL       bool `json:"allow_ttl,omitempty"`
	AllowAtomic    bool `json:"allow_atomic,omitempty"`
	AllowSchedules bool `json:"allow_schedules,omitempty"`
	// Counters has every publish set Increment.
	Counters bool `json:"counters,omitempty"`
	// MarkerTTL has a marker left for that long when a subject's last message expires.
	MarkerTTL time.Duration `json:"marker_ttl,omitempty"`

	// Transform is applied by the gateway, to the subject of each publish.
	Transform *Transform `json:"transform,omitempty"`
	Republish *Republish `json:"republish,omitempty"`
	// A Mirror keeps its source's sequences and times, and takes nothing else.
	Mirror  *Source  `json:"mirror,omitempty"`
	Sources []Source `json:"sources,omitempty"`

	// Queue makes the stream one. An update that leaves it out keeps it.
	Queue *QueueConfig `json:"queue,omitempty"`

	// These bound the consumers' settings. Front doors use them as defaults too.
	ConsumerIdleLimit     time.Duration `json:"consumer_idle_limit,omitempty"`
	ConsumerMaxAckPending int           `json:"consumer_max_ack_pending,omitempty"`

	// These are only kept for the client to read back.
	MirrorDirect bool `json:"mirror_direct,omitempty"`
	AsyncPersist bool `json:"async_persist,omitempty"`
	FastBatches  bool `json:"fast_batches,omitempty"`

	// Memory changes only how bytes are counted: the stream is as durable as any.
	Memory bool `json:"memory,omitempty"`
	// AllowDirect and NoAck are for front doors: they offer reads without an
	// envelope, and withhold the answers to publishes.
	AllowDirect bool `json:"allow_direct,omitempty"`
	NoAck       bool `json:"no_ack,omitempty"`
}

// Equal reports whether two configurations mean the same.
func (c *StreamConfig) Equal(other *StreamConfig) bool {
	return bytes.Equal(Encode(c), Encode(other))
}

// Origins returns the mirror, or else the sources.
func (c *StreamConfig) Origins() []Source {
	if c.Mirror != nil {
		return []Source{*c.Mirror}
	}
	return c.Sources
}

// LiftConsumerLimits is for a restore: they may have been lowered since the
// consumers were made.
func (c *StreamConfig) LiftConsumerLimits() {
	c.MaxConsumers, c.ConsumerIdleLimit, c.ConsumerMaxAckPending = 0, 0, 0
}

// SamePlacement reports whether two configurations ask the same of their nodes.
func (c *StreamConfig) SamePlacement(other *StreamConfig) bool {
	return c.Replicas == other.Replicas && c.SpreadBy == other.SpreadBy && c.Cluster == other.Cluster &&
		slices.Equal(c.Tags, other.Tags) && slices.Equal(c.ExcludedTags, other.ExcludedTags)
}

// Charge returns what messages count against MaxBytes, given the sum of their
// sizes and how many have a header.
func (c *StreamConfig) Charge(messages, size, withHeader uint64) uint64 {
	if c.Memory {
		return size + 16*messages
	}
	return size + 30*messages + 4*withHeader
}

const nameRule = `it needs 1 to 255 bytes of UTF-8 without spaces, control characters or any of . * > / \`

// ValidName reports whether name can be a stream's or a consumer's.
func ValidName(name string) bool {
	return name != "" && len(name) <= MaxNameBytes && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool {
			return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`.*>/\`, r)
		})
}

// FoldTag returns the form in which tags are compared: their case does not count.
func FoldTag(tag string) string { return strings.ToLower(tag) }

// HasTag reports whether tag is one of tags.
func HasTag(tags []string, tag string) bool {
	tag = FoldTag(tag)
	return slices.ContainsFunc(tags, func(own string) bool { return FoldTag(own) == tag })
}

// checkPatternCount must pass before firstOverlap is called.
func checkPatternCount(code Code, what string, patterns []string) error {
	switch all := len(patterns); {
	case all > maxPatterns:
		return Errorf(code, "%s cannot number more than %d", what, maxPatterns)
	case all*countWildcards(patterns) > maxComparisons:
		return Errorf(code, "%s number %d, so at most %d of them can have wildcards", what, all, maxComparisons/all)
	}
	return nil
}

func countWildcards(patterns []string) (count int) {
	for _, p := range patterns {
		if !subject.Literal(p) {
			count++
		}
	}
	return count
}

func firstInvalid(patterns []string) (string, bool) {
	for _, p := range patterns {
		// The meta group stores JSON, which would rewrite bytes that are not UTF-8.
		if !subject.ValidPattern(p) || !utf8.ValidString(p) {
			return p, true
		}
	}
	return "", false
}

func firstOverlap(patterns []string) (a, b string, found bool) {
	var seen subject.Tree[string]
	for _, p := range patterns {
		// The tree yields in any order, and every replica must name the same pair.
		if earlier := slices.Collect(seen.Overlapping(p)); len(earlier) > 0 {
			return slices.Min(earlier), p, true
		}
		seen.Add(p, p)
	}
	return "", "", false
}
