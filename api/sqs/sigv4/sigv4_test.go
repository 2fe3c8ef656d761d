package sigv4

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	testSecret = "se/cr+et"
	awkwardURL = "http://sqs.test:9324/1/a%20b~(c)/?Tag.10=x&Tag.1=y+z%2B&Tag=&r=2&r=1&%C3%A9=*"
)

var (
	credentials = aws.Credentials{AccessKeyID: "KEY", SecretAccessKey: testSecret, SessionToken: "a/token="}
	noon        = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onTheWire(t testing.TB, r *http.Request) string {
	var wire bytes.Buffer
	must(t, r.Write(&wire))
	return wire.String()
}

// signed returns a request as the AWS SDK would send it.
func signed(t testing.TB, service string) string {
	const body = `{"QueueName":"jobs"}`
	r, err := http.NewRequest(http.MethodPost, awkwardURL, strings.NewReader(body))
	must(t, err)
	r.Header = http.Header{"X-Amz-Target": {"AmazonSQS.CreateQueue"}, "X-Many": {"b   c", "a"}}
	must(t, v4.NewSigner().SignHTTP(t.Context(), credentials, r, hexHash([]byte(body)), service, "eu-1", noon))
	return onTheWire(t, r)
}

func presigned(t testing.TB, query, payloadHash string) string {
	r, err := http.NewRequest(http.MethodGet, awkwardURL+query, nil)
	must(t, err)
	link, _, err := v4.NewSigner().PresignHTTP(t.Context(), credentials, r, payloadHash, "sqs", "eu-1", noon)
	must(t, err)
	r, err = http.NewRequest(http.MethodGet, link, nil)
	must(t, err)
	return onTheWire(t, r)
}

var errUnsigned = errors.New("unsigned")

func verify(wire, secret string, age time.Duration) error {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(wire)))
	if err != nil {
		return err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	switch s, err := Parse(r); {
	case err != nil:
		return err
	case s == nil:
		return errUnsigned
	case s.AccessKey != credentials.AccessKeyID:
		return errors.New("another key: " + s.AccessKey)
	default:
		return s.Verify(body, secret, noon.Add(age))
	}
}

func TestASignatureHoldsOnlyInItsTime(t *testing.T) {
	header, hour := signed(t, "sqs"), presigned(t, "&X-Amz-Expires=3600", hexHash(nil))
	for _, c := range []struct {
		name, wire string
		lifetime   time.Duration
	}{
		{"header", header, maxSkew}, {"an hour", hour, time.Hour},
		{"a second", presigned(t, "&X-Amz-Expires=1", hexHash(nil)), time.Second},
		{"no expiry or payload", presigned(t, "", "UNSIGNED-PAYLOAD"), maxSkew},
	} {
		for age, want := range map[time.Duration]error{-maxSkew - 1: errExpired, -maxSkew: nil, 0: nil, c.lifetime: nil, c.lifetime + 1: errExpired} {
			if err := verify(c.wire, testSecret, age); !errors.Is(err, want) {
				t.Errorf("%s after %v: got %v, want %v", c.name, age, err, want)
			}
		}
		if err := verify(c.wire, "other", 0); !errors.Is(err, errMismatch) {
			t.Errorf("%s under another secret: %v", c.name, err)
		}
	}
	if err := verify(header, testSecret, time.Hour); !strings.HasPrefix(err.Error(), "Signature expired") {
		t.Errorf("SDKs correct their clocks by the wording, which is %q", err)
	}
}

func TestAChangedRequestIsRefused(t *testing.T) {
	header, link := signed(t, "sqs"), presigned(t, "&X-Amz-Expires=60", "UNSIGNED-PAYLOAD")
	for _, c := range []struct {
		wire, old, new string
		want           error
	}{
		{header, "Go-http-client", "proxy", nil},
		{header, "b   c", "b c", nil},
		{header, "POST /1/", "POST /1/./", nil},
		{header, "jobs", "sobs", errMismatch},
		{header, "POST", "PUT", errMismatch},
		{header, "POST /1/", "POST /2/", errMismatch},
		{header, "Tag.10=x", "Tag.10=y", errMismatch},
		{header, "sqs.test", "other.test", errMismatch},
		{header, "CreateQueue", "DeleteQueue", errMismatch},
		{header, "T120000Z", "T120001Z", errMismatch},
		{header, "/eu-1/", "/eu-2/", errMismatch},
		{signed(t, "s3"), "", "", errMismatch},
		{link, "Expires=60", "Expires=61", errMismatch},
		{link, "\r\n\r\n", "\r\nX-Amz-Target: AmazonSQS.ListQueues\r\n\r\n", errMismatch},
		{link, "\r\n\r\n", "\r\nContent-Length: 8\r\n\r\nAction=x", errMismatch},

		{header, "SHA256 ", "SHA1 ", errIncomplete},
		{header, "KEY/20300102/", "", errIncomplete},
		{header, "Signature=", "S=", errIncomplete},
		{header, ";host;", ";host;host;", errIncomplete},
		{header, "X-Amz-Date:", "X-Then:", errIncomplete},
		{header, "Tag.10=x", "Tag.10=x&a;b", errIncomplete},
		{link, "Expires=60", "Expires=604801", errIncomplete},
		{link, "\r\n\r\n", "\r\nAuthorization: x\r\n\r\n", errIncomplete},
		{"GET /?AWSAccessKeyId=KEY HTTP/1.0\r\n\r\n", "", "", errIncomplete},
		{header, "Authorization:", "X-Other:", errUnsigned},
	} {
		if err := verify(strings.Replace(c.wire, c.old, c.new, 1), testSecret, 0); !errors.Is(err, c.want) || !strings.Contains(c.wire, c.old) {
			t.Errorf("%q for %q: got %v, want %v", c.new, c.old, err, c.want)
		}
	}
}

func TestTheDateHeaderMayGiveTheTime(t *testing.T) {
	for _, text := range []string{"20300102T120000Z", "Wed, 02 Jan 2030 12:00:00 GMT", "Wed, 02 Jan 2030 12:00:00 -0000"} {
		s, err := Parse(&http.Request{URL: new(url.URL), Header: http.Header{
			"Date": {text}, "Authorization": {algorithm + " Credential=a/b/20300102/r/sqs/aws4_request,SignedHeaders=date;host,Signature=0"},
		}})
		if must(t, err); !s.signedAt.Equal(noon) || s.AccessKey != "a/b" {
			t.Errorf("%s gave %v, and the key %q", text, s.signedAt, s.AccessKey)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(signed(f, "sqs"))
	f.Add(presigned(f, "&X-Amz-Expires=60", hexHash(nil)))
	f.Fuzz(func(t *testing.T, wire string) {
		if verify(wire, "a secret that signed nothing", 0) == nil {
			t.Error("it was accepted")
		}
	})
}
