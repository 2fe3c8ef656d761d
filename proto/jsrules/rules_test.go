package jsrules

import (
	"testing"
	"time"
)

func TestCheckSubjects(t *testing.T) {
	for pattern, allowed := range map[string]bool{"a.>": true, "$JS.EVENT.>": true, "$SYS.ACCOUNT.x": true, ">": false, "*.API": false, "$SYS.x": false} {
		if err := CheckSubjects([]string{pattern}, false); (err == nil) != allowed {
			t.Errorf("%s gave %v", pattern, err)
		}
		if err := CheckSubjects([]string{pattern}, true); err != nil {
			t.Errorf("%s without acks gave %v", pattern, err)
		}
	}
}

func TestDefaultDuplicateWindow(t *testing.T) {
	for maxAge, want := range map[time.Duration]time.Duration{0: 2 * time.Minute, time.Second: time.Second, time.Hour: 2 * time.Minute} {
		if got := DefaultDuplicateWindow(maxAge); got != want {
			t.Errorf("max age %v gave %v, want %v", maxAge, got, want)
		}
	}
}
