package config

import (
	"strings"
	"testing"
)

func TestANullCannotSeemToWithdrawACredential(t *testing.T) {
	base, _ := parseMelon("base", `{"MelonMQ": {"TcpPort": 1, "Security": {"AdminApiKey": "s3cret", "Users": {"bob": "s3cret"}}}}`)
	for overlay, refused := range map[string]bool{
		`{"MelonMQ": {"Security": {"AdminApiKey": null}}}`:    true,
		`{"MelonMQ": {"Security": {"Users": {"BOB": null}}}}`: true,
		`{"MelonMQ": {"Security": null}}`:                     true,
		`{"MelonMQ": {"Security": {"Users": {"eve": null}}}}`: false,
		`{"MelonMQ": {"TcpPort": null}}`:                      false,
	} {
		leaves, err := parseMelon("overlay", overlay)
		if err != nil {
			t.Fatal(err)
		}
		if err := newTree(base, leaves).err; (err != nil) != refused || refused && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave the error %v", overlay, err)
		}
	}
}
