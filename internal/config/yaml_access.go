package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nkeys"
	"go.yaml.in/yaml/v3"

	"github.com/flotillamq/flotilla/internal/auth"
	"github.com/flotillamq/flotilla/proto"
)

// defaultResponses are those of nats-server.
var defaultResponses = proto.Responses{Max: 1, Within: int64(2 * time.Minute)}

// sections are the lists that only a YAML file can give, and what reads one item of each.
var sections = map[string]func(*source, place) error{"credentials": (*source).readCredential, "tenants": (*source).readTenant}

// proofs turn the text of each key that says how a client logs in into credentials.
var proofs = map[string]func(tenant string, c proto.Credential, text string) ([]proto.Credential, error){
	"password_hash": func(tenant string, c proto.Credential, text string) ([]proto.Credential, error) {
		if err := auth.CheckHash(text); err != nil && !auth.IsBcrypt(text) {
			return nil, fmt.Errorf("%w; make one with flotilla config hash-password", err)
		}
		c.Kind, c.Login, c.Hash = proto.KindPassword, proto.UserName(tenant, c.Name), text
		return []proto.Credential{c}, nil
	},
	"token_hash": func(_ string, c proto.Credential, text string) ([]proto.Credential, error) {
		if sum, err := hex.DecodeString(text); err != nil || len(sum) != sha256.Size {
			return nil, errors.New("it is not a SHA-256 sum of 64 hex digits; make one with flotilla config hash-token")
		}
		c.Kind, c.Login = proto.KindToken, strings.ToLower(text)
		return []proto.Credential{c}, nil
	},
	"token_file": func(_ string, c proto.Credential, text string) ([]proto.Credential, error) {
		path, err := parsePath(text)
		if err != nil {
			return nil, err
		}
		tokens, err := ReadKeys(path)
		return convert(tokens, func(token Secret) proto.Credential { return tokenCredential(c.Name, string(token), c.Rights) }),
			cmp.Or(err, tokens.checkLength(minTokenBytes))
	},
	"nkey": func(_ string, c proto.Credential, text string) ([]proto.Credential, error) {
		c.Kind, c.Login = proto.KindNKey, text
		return []proto.Credential{c}, checkNKey(text)
	},
	"certificate": func(_ string, c proto.Credential, text string) ([]proto.Credential, error) {
		c.Kind, c.Login = proto.KindCertificate, certificateName(text)
		return []proto.Credential{c}, nil
	},
}

func checkNKey(text string) error {
	if !nkeys.IsValidPublicUserKey(text) {
		return errors.New("it is not a user's public nkey, which starts with U")
	}
	return nil
}

func (s *source) readCredential(item place) error {
	var c proto.Credential
	var given []place
	tenant := proto.DefaultTenant
	fields := readers{
		"name":        into(&c.Name, verbatim),
		"tenant":      into(&tenant, parseTenant),
		"role":        into(&c.Rights.Role, func(text string) (proto.Role, error) { return proto.Role(strings.ToLower(text)), nil }),
		"cluster":     into(&c.Rights.Cluster, parseSwitch),
		"permissions": func(p place) (err error) { c.Rights.Permissions, err = readPermissions(p); return err },
	}
	for key := range proofs {
		fields[key] = func(p place) error { given = append(given, p); return nil }
	}
	switch err := fields.read(item); {
	case err != nil:
		return err
	case len(given) != 1:
		return item.errorf("it needs exactly one of password_hash, token_hash, token_file, nkey and certificate")
	case slices.ContainsFunc(s.credentials, func(g grant) bool { return g.Tenant == tenant && g.Name == c.Name }):
		return item.errorf("its tenant has another credential named %q", c.Name)
	}
	var made []proto.Credential
	if err := into(&made, func(text string) ([]proto.Credential, error) { return proofs[given[0].key](tenant, c, text) })(given[0]); err != nil {
		return err
	}
	for _, c := range made {
		if err := c.Validate(tenant); err != nil {
			return item.errorf("%v", err)
		}
		s.grant(item.origin(), tenant, c)
	}
	return nil
}

func verbatim(text string) (string, error) { return text, nil }

func parseTenant(text string) (string, error) {
	if text == proto.DefaultTenant {
		return text, nil
	}
	return text, proto.CheckTenantName(text)
}

func readPermissions(p place) (*proto.Permissions, error) {
	permissions := new(proto.Permissions)
	return permissions, readers{
		"publish":   ruleInto(&permissions.Publish),
		"subscribe": ruleInto(&permissions.Subscribe),
		"responses": func(p place) error {
			r, on := defaultResponses, true
			within := time.Duration(r.Within)
			read := into(&on, parseSwitch)
			if p.Kind == yaml.MappingNode {
				read = readers{"max": into(&r.Max, parseLimit), "within": into(&within, parsePeriod)}.read
			}
			err := read(p)
			if r.Within = int64(within); on {
				permissions.Responses = &r
			}
			return err
		},
	}.read(p)
}

// ruleInto takes patterns alone for those that are allowed.
func ruleInto(rule *proto.SubjectRule) reader {
	return func(p place) error {
		read := patternsInto(&rule.Allow)
		if p.Kind == yaml.MappingNode {
			read = readers{"allow": read, "deny": patternsInto(&rule.Deny)}.read
		}
		if err := read(p); err != nil || rule.Allow == nil || len(rule.Allow) > 0 {
			return err
		}
		return p.errorf(`an empty list would allow everything; to allow nothing, write deny: [">"]`)
	}
}

func patternsInto(patterns *[]string) reader {
	return func(p place) error {
		items := []place{p}
		if p.Kind == yaml.SequenceNode {
			items = p.items()
		}
		*patterns = make([]string, len(items))
		for i, item := range items {
			if err := into(&(*patterns)[i], verbatim)(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func (s *source) readTenant(item place) error {
	var t proto.LocalTenant
	err := readers{
		"name":   into(&t.Name, parseTenant),
		"limits": func(p place) error { t.Limits = new(proto.TenantLimits); return limitReaders(t.Limits).read(p) },
	}.read(item)
	switch {
	case err != nil:
		return err
	case t.Name == "":
		return item.errorf("it needs a name")
	case slices.ContainsFunc(s.tenants, func(other proto.LocalTenant) bool { return other.Name == t.Name }):
		return item.errorf("the tenant %q is listed before", t.Name)
	}
	s.tenants = append(s.tenants, t)
	return nil
}

func limitReaders(l *proto.TenantLimits) readers {
	count := func(n *uint64) reader {
		return into(n, unsigned(func(text string) (int, error) { return parseBetween(text, 0, math.MaxInt) }))
	}
	size := func(n *uint64) reader {
		return into(n, unsigned(func(text string) (int, error) {
			if n, err := strconv.Atoi(text); n == 0 && err == nil {
				return 0, nil
			}
			return parseSize(text)
		}))
	}
	rates := func(t *proto.Traffic) reader {
		return readers{"messages_in": count(&t.MessagesIn), "bytes_in": size(&t.BytesIn), "messages_out": count(&t.MessagesOut), "bytes_out": size(&t.BytesOut)}.read
	}
	return readers{
		"storage_bytes": size(&l.StorageBytes), "streams": count(&l.Streams), "consumers": count(&l.Consumers),
		"exchanges": count(&l.Exchanges), "bindings": count(&l.Bindings), "connections": count(&l.Connections),
		"rates": rates(&l.Rates), "connection_rates": rates(&l.ConnectionRates),
	}
}
