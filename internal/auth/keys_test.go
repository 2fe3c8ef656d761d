package auth

import "testing"

func TestRoles(t *testing.T) {
	keys := NewKeys(map[string]Role{"r": Read, "o": Operator, "a": Admin, "": Admin})
	for key, want := range map[string]Role{"r": Read, "o": Operator, "a": Admin, "": None, "A": None, "aa": None} {
		if got := keys.Role(key); got != want {
			t.Errorf("%q: got %d, want %d", key, got, want)
		}
	}
	if (*Keys)(nil).Role("a") != None {
		t.Error("nil admits a key")
	}
}
