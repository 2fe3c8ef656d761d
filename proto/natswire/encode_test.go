package natswire

import (
	"errors"
	"strings"
	"testing"
)

func TestAppendMsgLine(t *testing.T) {
	for want, got := range map[string][]byte{
		"MSG a 1 0\r\n":        AppendMsgLine(nil, "a", "1", "", 0, 0),
		"MSG a 1 r 5\r\n":      AppendMsgLine(nil, "a", "1", "r", 0, 5),
		"HMSG a 1 12 12\r\n":   AppendMsgLine(nil, "a", "1", "", 12, 0),
		"HMSG a 1 r 12 17\r\n": AppendMsgLine(nil, "a", "1", "r", 12, 5),
	} {
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestParseConnect(t *testing.T) {
	for body, want := range map[string]Connect{
		`{}`: {Verbose: true, Pedantic: true, Echo: true},
		`{"verbose":false,"pedantic":false,"echo":null,"lang":"go","name":"n","protocol":1,"headers":true,"no_responders":true}`: {
			Name: "n", Lang: "go", Protocol: 1, Echo: true, Headers: true, NoResponders: true,
		},
	} {
		if got, err := ParseConnect([]byte(body)); err != nil || *got != want {
			t.Errorf("%s gave %+v, %v", body, got, err)
		}
	}
}

func TestParseConnectRefuses(t *testing.T) {
	for body, want := range map[string]Refusal{
		``:                       UnknownOperation,
		`{"pass":secret}`:        UnknownOperation,
		`{"protocol":2}`:         InvalidProtocol,
		`{"no_responders":true}`: HeadersRequired,
	} {
		_, err := ParseConnect([]byte(body))
		if violation, ok := errors.AsType[*Violation](err); !ok || violation.Refusal != want || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want %s", body, err, want)
		}
	}
}

func TestSignaturesComeInEitherAlphabet(t *testing.T) {
	for sig, want := range map[string]string{"-_8": "\xfb\xff", "+/8=": "\xfb\xff", "!": ""} {
		if got := (&Credentials{Sig: sig}).Signature(); string(got) != want {
			t.Errorf("%s gave %q", sig, got)
		}
	}
}

func TestASubjectCannotEndItsRefusal(t *testing.T) {
	const want = `-ERR 'Permissions Violation for Subscription to "a\x27\r" using queue "q"'` + LineEnd
	if got := string(ForbiddenSubscription("a'\r", "q").Frame()); got != want {
		t.Errorf("got %q", got)
	}
}
