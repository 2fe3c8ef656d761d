package jetstream

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// maxMetadataBytes bounds what a stream or consumer says about itself.
	maxMetadataBytes = 128 << 10

	// serverKeyPrefix marks what a server adds, and clients send back.
	serverKeyPrefix = "_nats."

	// ownKeyPrefix marks what JetStream has no field for. The engine has one, and
	// keeps the setting there alone.
	ownKeyPrefix  = "flotilla."
	spreadByKey   = ownKeyPrefix + "spread_by"
	deadLetterKey = ownKeyPrefix + "dead_letter"
	orderByKey    = ownKeyPrefix + "order_by"
)

// userMetadata returns the entries that are neither a server's nor Flotilla's.
func userMetadata(metadata map[string]string) map[string]string {
	kept := maps.Clone(metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return strings.HasPrefix(key, serverKeyPrefix) || strings.HasPrefix(key, ownKeyPrefix)
	})
	if len(kept) == 0 {
		return nil
	}
	return kept
}

func metadataTooLarge(metadata map[string]string) bool {
	size := 0
	for key, value := range metadata {
		if !strings.HasPrefix(key, serverKeyPrefix) {
			size += len(key) + len(value)
		}
	}
	return size > maxMetadataBytes
}

// refuseUnknownKeys keeps a misspelt extension from passing for plain metadata.
func refuseUnknownKeys(metadata map[string]string, known ...string) error {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if strings.HasPrefix(key, ownKeyPrefix) && !slices.Contains(known, key) {
			return unsupported("the metadata key %.100s", key)
		}
	}
	return nil
}

// describeMetadata adds to the user's entries the extensions that are set, and what
// a server says of itself and of the API level that the configuration needs.
func describeMetadata(user, extensions map[string]string, level int) map[string]string {
	metadata := map[string]string{}
	maps.Copy(metadata, user)
	for key, value := range extensions {
		if value != "" {
			metadata[key] = value
		}
	}
	metadata[serverKeyPrefix+"ver"] = ServerVersion
	metadata[serverKeyPrefix+"level"] = strconv.Itoa(APILevel)
	metadata[serverKeyPrefix+"req.level"] = strconv.Itoa(level)
	return metadata
}

func describeStreamMetadata(c *proto.StreamConfig) map[string]string {
	level := 0
	switch {
	case c.Counters, c.AllowAtomic, c.AllowSchedules, c.AsyncPersist:
		level = 2
	case c.AllowTTL:
		level = 1
	}
	return describeMetadata(c.Metadata, map[string]string{spreadByKey: c.SpreadBy}, level)
}

func describeConsumerMetadata(c *proto.ConsumerConfig) map[string]string {
	level := 0
	if c.PauseUntil != 0 || c.Priority != proto.PriorityNone {
		level = 1
	}
	orderBy := string(c.OrderBy)
	if c.OrderBy == proto.OrderByHeader {
		orderBy += ":" + c.OrderHeader
	}
	return describeMetadata(c.Metadata, map[string]string{deadLetterKey: c.DeadLetter, orderByKey: orderBy}, level)
}

// parseOrderBy splits "header:<name>". The engine judges the parts.
func parseOrderBy(value string) (by proto.OrderBy, header string) {
	if header, ok := strings.CutPrefix(value, string(proto.OrderByHeader)+":"); ok {
		return proto.OrderByHeader, header
	}
	return proto.OrderBy(value), ""
}
