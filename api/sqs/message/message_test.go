package message

import (
	"reflect"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/api/sqs/wire"
)

func TestAttributeRules(t *testing.T) {
	check := func(name, dataType, value string, want bool) {
		t.Helper()
		if err := checkAttribute(name, wire.Attribute{DataType: wire.Text(dataType), StringValue: wire.Text(value)}); (err == nil) != want {
			t.Errorf("%.20q of type %q with %q: %v", name, dataType, value, err)
		}
	}
	for name, want := range map[string]bool{
		"a.b-c_1": true, "øßä": true, "AWSome": true, strings.Repeat("n", 256): true, strings.Repeat("n", 257): false,
		"": false, ".a": false, "a.": false, "a..b": false, "a b": false, "aWs.a": false, "Amazon.a": false,
	} {
		check(name, "String", "x", want)
	}
	for dataType, want := range map[string]bool{"String.a.b": true, "Number.int": true, "": false, "string": false, "String.": false, "Strings": false, "Binary": false} {
		check("a", dataType, "1", want)
	}
	for number, want := range map[string]bool{
		"0": true, "-.5": true, "007.10": true, "1e126": true, "0.1E-127": true, strings.Repeat("9", 38) + "00": true,
		"": false, ".": false, "NaN": false, "1e": false, "0x1": false, "1.1e126": false, "9e-129": false, strings.Repeat("9", 39): false,
	} {
		check("a", "Number", number, want)
	}
}

func TestAnotherDoorsMessageIsMadeFit(t *testing.T) {
	got := Read([]byte("NATS/1.0\r\nSqs-Attribute: a String %00\r\nSqs-Attribute: b\r\nSqs-Trace: %zz\r\n\r\n"), []byte{0, 0xFF})
	want := Content{Body: "AP8=", Digest: Digest([]byte("AP8=")), Attributes: Attributes{encodingAttribute: {DataType: "String", StringValue: "base64"}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestTheStoredFormIsPermanent(t *testing.T) {
	got := Header(Attributes{"ø": {DataType: "String.a b", StringValue: " x\r\n"}, "b": {DataType: "Binary", BinaryValue: []byte{0xFF}}}, "Root=1;a")
	if want := "NATS/1.0\r\nSqs-Attribute: b Binary /w==\r\nSqs-Attribute: %C3%B8 String.a%20b %20x%0D%0A\r\nSqs-Trace: Root=1%3Ba\r\n\r\n"; string(got) != want {
		t.Errorf("got %q", got)
	}
}

func FuzzStoredAttribute(f *testing.F) {
	f.Add("a", "String.x y", " \r\n%+\u00a0", []byte{})
	f.Add("b", "Binary", "", []byte("\nSqs-Attribute: a String b"))
	f.Fuzz(func(t *testing.T, name, dataType, text string, binary []byte) {
		if c := Read(binary, binary); Check(&wire.Outgoing{MessageBody: "x" + wire.Text(c.Body), MessageAttributes: c.Attributes}, 8*MaxBytes) != nil && c.Body == string(binary) {
			t.Errorf("read %+v", c)
		}
		sent := Attributes{name: {DataType: wire.Text(dataType), StringValue: wire.Text(text), BinaryValue: binary}}
		if got := Read(Header(sent, ""), nil).Attributes; checkAttribute(name, sent[name]) == nil && DigestAttributes(got) != DigestAttributes(sent) {
			t.Errorf("stored %+v, and read %+v", sent, got)
		}
	})
}
