package proto

import (
	"strings"
	"testing"
)

func TestTraceContextKeepsOnlyWhatIsValid(t *testing.T) {
	const ids = "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-"
	const parent = "00" + ids + "01"
	for text, valid := range map[string]bool{
		parent: true, "00" + ids + "00": true, "01" + ids + "03-later": true,
		"": false, parent[:54]: false, parent + "-more": false, parent + " ": false, strings.ToUpper(parent): false,
		"ff" + ids + "01": false, "00" + ids + "0x": false, "01" + ids + "01later": false, "01" + ids + "01-a\r\nb: c": false,
		"01" + ids + "01-" + strings.Repeat("a", maxTraceBytes): false, strings.ReplaceAll(parent, "-", "_"): false,
		"00-" + strings.Repeat("0", 32) + parent[35:]: false, parent[:36] + strings.Repeat("0", 16) + "-01": false,
	} {
		if got := NewTraceContext(text, "a=b"); valid && got != (TraceContext{text, "a=b"}) || !valid && got != (TraceContext{}) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
	for _, state := range []string{"a=b\nc", "a=é", "a=" + strings.Repeat("b", maxTraceBytes)} {
		if got := NewTraceContext(parent, state); got != (TraceContext{Parent: parent}) {
			t.Errorf("%q gives %+v", state, got)
		}
	}
}
