package cli

import "testing"

// A value that a flag accepts means the same when it is printed and given again.
func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"0", "512KB", "8388607 TB", "1.5GB", "90s", "7d", "-1s", "65535d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var bytes, sameBytes size
		if bytes.Set(text) == nil && (sameBytes.Set(bytes.String()) != nil || sameBytes != bytes) {
			t.Errorf("the size %q is %d, and then %d", text, bytes, sameBytes)
		}
		var duration, sameDuration span
		if duration.Set(text) == nil && (sameDuration.Set(duration.String()) != nil || sameDuration != duration) {
			t.Errorf("the duration %q is %d, and then %d", text, duration, sameDuration)
		}
	})
}
