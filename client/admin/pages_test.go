package admin

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
)

// paged answers each request, which is its query or else its body, from a script.
func paged(t *testing.T, script map[string]http.HandlerFunc) *Client {
	return open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if handler := script[r.URL.RawQuery+string(body)]; handler != nil {
			handler(w, r)
		} else {
			t.Errorf("asked for %v %s", r.URL, body)
		}
	}))
}

func TestMessagesEndOnlyAtAnEmptyPage(t *testing.T) {
	c := paged(t, map[string]http.HandlerFunc{
		"from=1&limit=1000&subject=a": reply(`{"messages":[{"seq":2},{"seq":5}]}`),
		"from=6&limit=1000&subject=a": reply(`{"messages":[{"seq":7}]}`),
		"from=8&limit=1000&subject=a": reply(`{"messages":[]}`),
	})
	messages := c.Messages(t.Context(), "S", PeekOptions{Subject: "a"})
	for _, err := range messages {
		wantOutcome(t, "the first message", err, nil)
		break
	}
	var seqs []uint64
	for m, err := range messages {
		wantOutcome(t, "a message", err, nil)
		seqs = append(seqs, m.Seq)
	}
	if !slices.Equal(seqs, []uint64{2, 5, 7}) {
		t.Errorf("got %v", seqs)
	}
}

func TestDeadLettersGoPastAnEmptyPageAndEndAtAnError(t *testing.T) {
	c := paged(t, map[string]http.HandlerFunc{
		"from=3&limit=1&origin=O":  reply(`{"letters":[],"next":8}`),
		"from=8&limit=1&origin=O":  reply(`{"letters":[{"seq":9}],"next":10}`),
		"from=10&limit=1&origin=O": refuse(404, CodeStreamNotFound),
	})
	var got []string
	for letter, err := range c.DeadLetters(t.Context(), "S", DeadLetterOptions{From: 3, Origin: "O", Limit: 1}) {
		got = append(got, fmt.Sprint(letter.Seq, ErrorCode(err)))
	}
	if !slices.Equal(got, []string{"9", "0stream_not_found"}) {
		t.Errorf("got %q", got)
	}
}

func TestARedriveThatFailsCountsItsEarlierPages(t *testing.T) {
	c := paged(t, map[string]http.HandlerFunc{
		`{"all":true}`:                    reply(`{"redriven":4,"next":5,"up_to":9}`),
		`{"all":true,"from":5,"up_to":9}`: reply(`{"redriven":2,"next":7,"up_to":9}`),
		`{"all":true,"from":7,"up_to":9}`: hangUp,
	})
	got, err := c.Redrive(t.Context(), "S", RedriveOptions{All: true})
	if wantOutcome(t, "redrive", err, ErrOutcomeUnknown); got != (Redriven{Redriven: 6, Next: 7, UpTo: 9}) {
		t.Errorf("got %+v", got)
	}
}
