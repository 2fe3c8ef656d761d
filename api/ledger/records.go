package ledger

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Stream holds the latest record under each subject. A book that is no longer written, such as a
// deleted tenant's, expires after its last day.
var Stream = proto.StreamConfig{
	Name: "USAGE", Subjects: []string{"usage.>"}, Retention: proto.RetainLimits,
	MaxPerSubject: 1, MaxAge: (proto.UsageDays + 2) * 24 * time.Hour, MaxBytes: 1 << 30, DiscardNew: true,
}

// Any stands for every account, in a filter.
const Any = "*"

// Records is a filter for all of an account's.
func Records(account string) string { return "usage." + account + ".>" }

// BookSubject is that of an account's Book.
func BookSubject(account string) string { return "usage." + account + ".book" }

// StreamSubject is that of a deleted stream's Sheet.
func StreamSubject(account string, id proto.StreamID) string {
	return fmt.Sprintf("usage.%s.stream.%d", account, uint64(id))
}

// StreamSheets is a filter for all that StreamSubject gives.
func StreamSheets(account string) string { return "usage." + account + ".stream.*" }

// NodeSubject is that of the Sheet of one run of a node.
func NodeSubject(account string, day proto.Day, run string) string {
	return fmt.Sprintf("usage.%s.node.%s.%s", account, day, run)
}

// NodeSheets is a filter for all that NodeSubject gives.
func NodeSheets(account string) string { return "usage." + account + ".node.>" }

// Accounts are by id.
type Accounts map[string]*Account

// Of adds an account that is not there.
func (all Accounts) Of(id, tenant string) *Account {
	if all[id] == nil {
		all[id] = &Account{ID: id, Tenant: tenant, Live: map[proto.StreamID]*Sheet{}, Streams: map[proto.StreamID]*Filed{}, Nodes: map[string]*Filed{}}
	}
	return all[id]
}

// Take reads a record. They must come in order, and up to the stream's end: then a sheet that is
// removed meanwhile is in a book that is still to come.
func (all Accounts) Take(stored *proto.Stored) error {
	subject := stored.Message.Subject
	tokens := strings.Split(subject, ".")
	if len(tokens) == 3 && subject == BookSubject(tokens[1]) {
		var book Book
		if err := proto.Decode(stored.Message.Body, &book); err != nil {
			return err
		}
		a := all.Of(tokens[1], book.Tenant)
		a.Book, a.BookSeq = book, stored.Seq
		return nil
	}
	filed := &Filed{Seq: stored.Seq, Time: stored.Time}
	if err := proto.Decode(stored.Message.Body, &filed.Sheet); err != nil {
		return err
	}
	switch id, err := strconv.ParseUint(tokens[len(tokens)-1], 10, 64); {
	case len(tokens) == 4 && tokens[2] == "stream" && err == nil:
		all.Of(tokens[1], filed.Tenant).Streams[proto.StreamID(id)] = filed
	case len(tokens) == 5 && tokens[2] == "node":
		all.Of(tokens[1], filed.Tenant).Nodes[subject] = filed
	default:
		return fmt.Errorf("%w: subject %q", proto.ErrNewerFormat, subject)
	}
	return nil
}

// Spent returns the purges that remove the sheets of which a book has everything.
func (a *Account) Spent(book *Book) (purges []proto.Purge) {
	for _, filed := range a.Streams {
		if filed.Seq <= book.Folded {
			purges = append(purges, proto.Purge{Filter: StreamSheets(a.ID), Before: book.Folded + 1})
			break
		}
	}
	for subject, filed := range a.Nodes {
		if !slices.ContainsFunc(filed.Reading.Days, func(d proto.DayUsage) bool { return d.Day >= book.Open }) {
			purges = append(purges, proto.Purge{Filter: subject})
		}
	}
	return purges
}

// Trivial reports whether the book has nothing that does not follow from the streams' being there.
func (b *Book) Trivial() bool {
	return !slices.ContainsFunc(b.Days, func(d proto.DayUsage) bool {
		return d.Usage != proto.Usage{StreamsCreated: d.StreamsCreated, QueuesCreated: d.QueuesCreated}
	})
}
