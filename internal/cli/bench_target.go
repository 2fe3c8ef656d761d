package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/load"
)

const (
	accessKeyVariable = "AWS_ACCESS_KEY_ID"
	secretKeyVariable = "AWS_SECRET_ACCESS_KEY"
)

type benchProtocol string

const (
	overNATS  benchProtocol = "nats"
	overQueue benchProtocol = "queue"
	overSQS   benchProtocol = "sqs"
)

var benchSchemes = map[string]benchProtocol{
	"nats": overNATS, "tls": overNATS, "melon": overQueue, "melons": overQueue, "http": overSQS, "https": overSQS,
}

// benchTarget is where the load goes.
type benchTarget struct {
	protocol benchProtocol
	scheme   string
	urls     []string
}

// parseBenchTarget reads URLs with commas between, of which the later may leave out the scheme.
func parseBenchTarget(text string) (benchTarget, error) {
	if strings.Contains(text, "@") {
		return benchTarget{}, fmt.Errorf("the URL cannot hold credentials, which other users of this machine could read; set %s, or %s and %s",
			tokenVariable, userName.variable, passwordVariable)
	}
	scheme, _, found := strings.Cut(text, "://")
	t := benchTarget{protocol: benchSchemes[scheme], scheme: scheme}
	if !found || t.protocol == "" {
		return t, errors.New("the URL must start with nats:// or tls:// for JetStream, melon:// or melons:// for the queue protocol, or http:// or https:// for SQS")
	}
	for one := range strings.SplitSeq(text, ",") {
		if !strings.Contains(one, "://") {
			one = scheme + "://" + one
		}
		switch parsed, err := url.Parse(one); {
		case err != nil || parsed.Hostname() == "":
			return t, fmt.Errorf("%q is not a URL with a host", one)
		case parsed.Scheme != scheme:
			return t, fmt.Errorf("the URLs mix %s:// and %s://", scheme, parsed.Scheme)
		}
		t.urls = append(t.urls, one)
	}
	return t, nil
}

func (t benchTarget) dial(c *call) (load.Service, error) {
	var login admin.Config
	if err := c.logIn(&login); err != nil {
		return nil, err
	}
	// Unlike nats://, these rule TLS out, and a user who asked for it must not go without.
	if login.TLS != nil && (t.scheme == "melon" || t.scheme == "http") {
		return nil, fmt.Errorf("--%s and --%s are for TLS, so the URL must start with %ss://", caFile.flag, certFile.flag, t.scheme)
	}
	switch t.protocol {
	case overNATS:
		options := []nats.Option{nats.Timeout(c.timeout), nats.Token(login.Token), nats.UserInfo(login.User, login.Password)}
		if login.TLS != nil {
			options = append(options, nats.Secure(login.TLS))
		}
		return load.DialNATS(t.urls, options...)
	case overQueue:
		options := client.Options{Token: login.Token, Username: login.User, Password: login.Password, TLS: login.TLS, RetryFor: c.timeout}
		return load.QueueService(strings.Join(t.urls, ","), options, c.api), nil
	default:
		accessKey, secretKey := os.Getenv(accessKeyVariable), os.Getenv(secretKeyVariable)
		if (accessKey == "") != (secretKey == "") {
			return nil, fmt.Errorf("set both %s and %s, or neither", accessKeyVariable, secretKeyVariable)
		}
		return load.SQSService(load.NewSQSClient(accessKey, secretKey, login.TLS), t.urls), nil
	}
}
