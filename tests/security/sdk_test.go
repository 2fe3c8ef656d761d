package security

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/telemetry/logtest"
	"github.com/flotillamq/flotilla/tests/harness"
)

// sdkTenant has one queue, "q", which node b leads, and room for no other.
type sdkTenant struct {
	Password, Reader, Old, New admin.Credential
	Certificate                string // the path of one that is a credential
}

func newSDKTenant(t *testing.T, c *firstCluster, name string) *sdkTenant {
	ctx := t.Context()
	_, err := c.api.CreateTenant(ctx, admin.NewTenant{Name: name, Limits: admin.Limits{Streams: 1, ConnectionRates: admin.Rates{BytesIn: 1000}}})
	mustWork(t, err)
	create := func(credential, kind, role, identity string) admin.Credential {
		made, err := c.api.CreateCredential(ctx, name, admin.NewCredential{Name: credential, Kind: kind, Role: role, Identity: identity})
		mustWork(t, err)
		return made
	}
	c.run(t, "cert", "client", name)
	create("certificate", "certificate", admin.RoleApp, name)
	s := &sdkTenant{
		Password: create("password", "password", admin.RoleApp, ""), Reader: create("reader", "token", admin.RoleRead, ""),
		Old: create("old", "token", admin.RoleApp, ""), New: create("new", "token", admin.RoleApp, ""),
		Certificate: c.path("clients/" + name + ".pem"),
	}
	mustWork(t, c.connect(t, client.Options{Token: s.New.Secret}).DeclareQueue(ctx, client.QueueConfig{Name: "q", ExactlyOnce: true}))
	c.run(t, "stream", "stepdown", "q", "--to", "b", "--tenant", name)
	return s
}

func (c *firstCluster) connect(t *testing.T, options client.Options) *client.Client {
	t.Helper()
	if options.TLS == nil {
		options.TLS = c.trusting()
	}
	sdk, err := client.Connect(t.Context(), c.queueURL(), options)
	mustWork(t, err)
	t.Cleanup(func() { _ = sdk.Close(t.Context()) }) // which repeats the failures that the test has asked for
	return sdk
}

func wantSDKError(t *testing.T, err, outcome error, code string) {
	t.Helper()
	if !errors.Is(err, outcome) || client.ErrorCode(err) != code {
		t.Errorf("got %v with the code %q, want %v with %q", err, client.ErrorCode(err), outcome, code)
	}
}

func testGoSDKLogins(t *testing.T, c *firstCluster) {
	s := newSDKTenant(t, c, "go")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	publish := func(sdk *client.Client) error {
		_, err := sdk.Publish(ctx, client.Message{Queue: "q", Body: []byte("x")})
		return err
	}
	own, err := tls.LoadX509KeyPair(s.Certificate, s.Certificate)
	mustWork(t, err)
	for _, options := range []client.Options{
		{Username: s.Password.User, Password: s.Password.Secret},
		{Token: s.New.Secret},
		{TLS: &tls.Config{RootCAs: c.roots, Certificates: []tls.Certificate{own}}},
	} {
		var log logtest.Buffer
		options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		sdk := c.connect(t, options)
		mustWork(t, publish(sdk))
		consumer, err := sdk.Consume(ctx, "q", client.ConsumeOptions{})
		mustWork(t, err)
		harness.Await(t, "the consumer to be at the leader", func() error {
			if !strings.Contains(log.String(), "node=b") {
				return fmt.Errorf("it has logged %q", log.String())
			}
			return nil
		})
		mustWork(t, consumer.Close(ctx))
	}

	wantSDKError(t, publish(c.connect(t, client.Options{Token: s.Reader.Secret})), client.ErrRefused, client.CodeForbidden)
	fixed := c.connect(t, client.Options{Token: s.Old.Secret})
	wantSDKError(t, fixed.DeclareQueue(ctx, client.QueueConfig{Name: "another"}), client.ErrRefused, client.CodeOverQuota)
	hasty := c.connect(t, client.Options{Token: s.New.Secret, SeedsOnly: true, RetryFor: time.Millisecond})
	harness.Await(t, "a throttle", func() error {
		if _, err := hasty.Publish(ctx, client.Message{Queue: "q", Body: make([]byte, 1500)}); client.ErrorCode(err) != client.CodeThrottled {
			return fmt.Errorf("a publish got %w", err)
		}
		return nil
	})

	var token atomic.Pointer[string]
	token.Store(&s.Old.Secret)
	rotating := c.connect(t, client.Options{Credentials: func(context.Context) (client.Credentials, error) {
		return client.Credentials{Token: *token.Load()}, nil
	}})
	kept, err := rotating.Consume(ctx, "q", client.ConsumeOptions{Group: "kept"})
	mustWork(t, err)
	lost, err := fixed.Consume(ctx, "q", client.ConsumeOptions{Group: "lost"})
	mustWork(t, err)
	token.Store(&s.New.Secret)
	mustWork(t, c.api.RevokeCredential(ctx, "go", "old"))
	for err == nil {
		_, err = lost.Next(ctx)
	}
	wantSDKError(t, err, client.ErrRefused, client.CodeRevoked)
	wantSDKError(t, publish(fixed), client.ErrRefused, client.CodeRevoked)
	mustWork(t, publish(rotating))
	_, err = kept.Next(ctx)
	mustWork(t, err)
}

func testNodeSDKLogins(t *testing.T, c *firstCluster) {
	node := harness.Tool(t, "node")
	sdk, err := filepath.Abs("../../client/node")
	mustWork(t, err)
	compiler, built := filepath.Join(sdk, "node_modules/typescript/bin/tsc"), harness.TempDir(t)
	if _, err := os.Stat(compiler); err != nil {
		harness.Missing(t, "TypeScript is not installed; `make tools` installs it")
	}
	run := func(env []string, args ...string) *harness.Process {
		return harness.Spawn(t, harness.Command{Name: filepath.Base(args[0]), Path: node, Args: args, Env: env, Dir: built})
	}
	finish := func(p *harness.Process) {
		if p.Wait() != 0 {
			t.Fatal(p.Log())
		}
	}
	compiling := run(nil, compiler, "-p", sdk, "--noCheck", "--outDir", built)
	tenant, err := json.Marshal(newSDKTenant(t, c, "node"))
	mustWork(t, err)
	mustWork(t, os.WriteFile(filepath.Join(built, "package.json"), []byte(`{"type":"module"}`), 0o600))
	mustWork(t, os.WriteFile(filepath.Join(built, "logins.mjs"), []byte(harness.Source(t, "tests/security/testdata/logins.mjs")), 0o600))
	finish(compiling)

	script := run([]string{"URL=" + c.queueURL(), "CA=" + c.path("ca.pem"), "TENANT=" + string(tenant)}, "logins.mjs")
	script.AwaitLog("ready for the revocation")
	mustWork(t, c.api.RevokeCredential(t.Context(), "node", "old"))
	finish(script)
}
