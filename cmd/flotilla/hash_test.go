package main

import (
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// Clients and files of tokens drop what surrounds a token, so a hash of that would admit nobody.
func TestHashTokenHashesWhatAClientSends(t *testing.T) {
	const token = "0123456789abcdef"
	hash := proto.TokenLogin(token)
	for input, want := range map[string]string{
		token: hash, " " + token + "\t\r\n": hash, "\uFEFF" + token + "\u200B\n\n": hash,
		token[1:] + " \n": "fewer than 16", token + "\n" + token: "not one line", " \n": "empty",
	} {
		var out strings.Builder
		root := newRootCommand(nil)
		root.SetArgs([]string{"config", "hash-token"})
		root.SetIn(strings.NewReader(input))
		root.SetOut(&out)
		root.SetErr(&out)
		status := execute(root)
		if got := out.String(); (status == 0) != (want == hash) || !strings.Contains(got, want) || strings.Contains(got, token[1:]) {
			t.Errorf("%q: got status %d and %q, want %s", input, status, got, want)
		}
	}
}
