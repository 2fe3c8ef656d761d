package api

import (
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// uuidOf returns a message's id, and makes one up, always the same, where it has none or
// one of another form.
func uuidOf(queue *proto.Assignment, d *proto.Delivery) string {
	m := d.Message
	if queue.Config.Leased() != nil {
		m.ID = "" // it is only for deduplication, and may come again
	}
	id := jsrules.IDOf(&m)
	if parsed, err := uuid.Parse(id); err == nil {
		return parsed.String()
	}
	if id = cmp.Or(m.Birth.Place(), id); id == "" {
		id = fmt.Sprintf("%s %d %d", queue.Config.Name, d.Seq, d.Time)
	}
	return derivedUUID(id)
}

func derivedUUID(text string) string { return uuid.NewSHA1(uuid.NameSpaceOID, []byte(text)).String() }
