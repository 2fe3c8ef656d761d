package client

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/queuewire"
)

// revoke has the nodes end every connection for that reason.
func (f *fake) revoke() {
	for _, name := range []string{"a", "b", "c"} {
		for _, c := range f.connsTo(name) {
			c.push(queuewire.TypeError, &queuewire.Error{Code: queuewire.Some(proto.CodeRevoked), Message: "revoked"})
		}
	}
	synctest.Wait()
}

func (f *fake) refuseLogins(code proto.Code) {
	for _, name := range []string{"a", "b", "c"} {
		f.change(name, func(n *fakeNode) { n.refusal = code })
	}
}

func TestCredentialsGoEvenToANodeThatTakesGuests(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		for i, c := range []struct {
			url     string
			options Options
			want    queuewire.Auth
		}{
			{"melon://a", Options{}, queuewire.Auth{}},
			{"melon://:t@a", Options{}, queuewire.Auth{Password: "t"}},
			{"melon://u:p@a", Options{Token: "t"}, queuewire.Auth{Password: "t"}},
			{"melon://:t@a", Options{Username: "u", Password: "p"}, queuewire.Auth{Username: "u", Password: "p"}},
		} {
			c.options.Dial = f.dial
			client, err := Connect(t.Context(), c.url, c.options)
			must(t, err)
			equal(t, "the login of "+c.url, f.connsTo("a")[i].login, c.want)
			must(t, client.Close(t.Context()))
		}
	})
}

func TestCredentialsThatCannotBeUsed(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		failing := func(context.Context) (Credentials, error) { return Credentials{}, errors.New("the vault is sealed") }
		for _, options := range []Options{{Token: "t", Username: "u"}, {Password: "p"}, {Token: "t", Credentials: failing}} {
			options.Dial = f.dial
			_, err := Connect(t.Context(), "melon://a", options)
			failsAs(t, err, ErrRefused, "bad_request")
		}
		_, err := Connect(t.Context(), "melon://a", Options{Dial: f.dial, Credentials: failing})
		failsAs(t, err, ErrUnavailable, "unavailable")
	})
}

func TestARefusedLoginSaysWhy(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		for code, outcome := range map[string]error{
			CodeUnauthenticated: ErrRefused, CodeForbidden: ErrRefused, CodeSuspended: ErrRefused, CodeOverQuota: ErrRefused, CodeThrottled: ErrUnavailable,
		} {
			f.refuseLogins(proto.Code(code))
			_, err := Connect(t.Context(), "melon://a,b", Options{Dial: f.dial, Token: "t"})
			failsAs(t, err, outcome, code)
		}
	})
}

func TestACallOutlivesTheRevocationOfAReplacedCredential(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		var token atomic.Pointer[string]
		token.Store(new("old"))
		c := f.connect(Options{Credentials: func(context.Context) (Credentials, error) { return Credentials{Token: *token.Load()}, nil }})
		result := publishLater(t.Context(), c, message("1"))
		token.Store(new("new"))
		f.expectPublish("1", "a").refuse(proto.CodeRevoked)
		f.revoke()
		r := f.expectPublish("1", "")
		equal(t, "the second login", r.login.Password, "new")
		r.confirm("")
		must(t, <-result)
	})
}

func TestARevokedCredentialIsNamedAndRarelyTried(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{Token: "t"})
		f.kill("c")
		f.refuseLogins(proto.CodeUnauthenticated)
		f.revoke()
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
			_, err := c.Publish(t.Context(), message("1"))
			failsAs(t, err, ErrRefused, CodeRevoked)
		}
		if logins := f.node("a").logins; logins > 15 {
			t.Errorf("a node saw %d logins in a minute", logins)
		}

		f.refuseLogins("")
		time.Sleep(patience)
		result := publishLater(t.Context(), c, message("2"))
		f.expectPublish("2", "").confirm("")
		must(t, <-result)
	})
}

func TestAConsumerWaitsOutAQuotaButNotARevocation(t *testing.T) {
	scenario(t, func(t *testing.T, f *fake) {
		c := f.connect(Options{Token: "t"})
		var consumer *Consumer
		subscribed := later(func() (err error) {
			consumer, err = c.Consume(t.Context(), "q", ConsumeOptions{})
			return err
		})
		first := f.expect(queuewire.TypeSubscribe, "a")
		first.reply(&queuewire.Subscribed{})
		must(t, <-subscribed)

		f.refuseLogins(proto.CodeOverQuota)
		first.hangUp()
		f.expectNothing(5 * time.Second)
		f.refuseLogins("")
		f.expect(queuewire.TypeSubscribe, "").reply(&queuewire.Subscribed{})
		synctest.Wait()

		f.refuseLogins(proto.CodeUnauthenticated)
		f.revoke()
		_, err := consumer.Next(within(t, patience))
		failsAs(t, err, ErrRefused, CodeRevoked)
	})
}
