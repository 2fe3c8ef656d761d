package auth

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

func selfSigned(t *testing.T) (*ecdsa.PrivateKey, *x509.Certificate) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}, new(x509.Certificate), key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return key, &x509.Certificate{Raw: der}
}

func TestPKCS12(t *testing.T) {
	key, own := selfSigned(t)
	_, other := selfSigned(t)
	encode := func(encoder *pkcs12.Encoder, chain ...*x509.Certificate) []byte {
		pfx, err := encoder.Encode(key, chain[0], chain[1:], "pw")
		if err != nil {
			t.Fatal(err)
		}
		return pfx
	}
	for _, pfx := range [][]byte{encode(pkcs12.Modern, own, other), encode(pkcs12.LegacyDES, other, own)} {
		c, err := PKCS12(pfx, "pw")
		if err != nil {
			t.Fatal(err)
		}
		if chain := c.Certificate; len(chain) != 2 || !bytes.Equal(chain[0], own.Raw) || !bytes.Equal(chain[1], other.Raw) {
			t.Error("the chain is not the key's certificate and then the other")
		}
	}
	for want, pfx := range map[string][]byte{
		"none of its certificates": encode(pkcs12.Modern, other), "it is PEM": []byte("-----BEGIN CERTIFICATE-----"), "not a PKCS#12": nil,
	} {
		if _, err := PKCS12(pfx, "pw"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
