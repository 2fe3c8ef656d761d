package natswire

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Info is what a server says of itself. Clients replace their copy with each
// one, so it is always sent whole.
type Info struct {
	ServerID    string   `json:"server_id"`
	ServerName  string   `json:"server_name"`
	Version     string   `json:"version"`
	Proto       int      `json:"proto"`
	Go          string   `json:"go,omitempty"`
	Host        string   `json:"host,omitempty"`
	Port        int      `json:"port,omitempty"`
	Headers     bool     `json:"headers"`
	MaxPayload  int      `json:"max_payload"`
	JetStream   bool     `json:"jetstream"`
	APILevel    int      `json:"api_lvl"`
	ClientID    uint64   `json:"client_id"`
	ClientIP    string   `json:"client_ip,omitempty"`
	Cluster     string   `json:"cluster,omitempty"`
	ConnectURLs []string `json:"connect_urls,omitempty"`
	LameDuck    bool     `json:"ldm,omitempty"`

	AuthRequired bool   `json:"auth_required,omitempty"`
	Nonce        string `json:"nonce,omitempty"` // for an nkey to sign
	TLSRequired  bool   `json:"tls_required,omitempty"`
	TLSAvailable bool   `json:"tls_available,omitempty"`
	TLSVerify    bool   `json:"tls_verify,omitempty"` // TLS needs a client's certificate
}

// Frame returns the INFO frame.
func (i *Info) Frame() []byte {
	body, _ := json.Marshal(i) // strings and numbers cannot fail
	return append(append([]byte("INFO "), body...), LineEnd...)
}

// ProtocolWithUpdates is the protocol level at which a client takes INFO frames
// after the first.
const ProtocolWithUpdates = 1

// Connect holds a client's options.
type Connect struct {
	Name         string `json:"name"`
	Lang         string `json:"lang"`
	Version      string `json:"version"`
	Protocol     int    `json:"protocol"`
	Verbose      bool   `json:"verbose"`
	Pedantic     bool   `json:"pedantic"`
	Echo         bool   `json:"echo"`
	Headers      bool   `json:"headers"`
	NoResponders bool   `json:"no_responders"`
	Credentials
}

// Credentials are a client's proof of who it is.
type Credentials struct {
	User     string `json:"user"`
	Password string `json:"pass"`
	Token    string `json:"auth_token"`
	NKey     string `json:"nkey"`
	Sig      string `json:"sig"`
}

// Signature decodes Sig, which libraries write in either alphabet. It is nil if that fails.
func (c *Credentials) Signature() []byte {
	for _, encoding := range []*base64.Encoding{base64.RawURLEncoding, base64.RawStdEncoding} {
		if signature, err := encoding.DecodeString(strings.TrimRight(c.Sig, "=")); err == nil {
			return signature
		}
	}
	return nil
}

// DefaultConnect returns the options of a client that states none.
func DefaultConnect() *Connect { return &Connect{Verbose: true, Pedantic: true, Echo: true} }

// ParseConnect reads the body of a CONNECT. Its error is a *Violation. Unknown
// options are ignored, because every client library has some of its own.
func ParseConnect(body []byte) (*Connect, error) {
	c := DefaultConnect()
	switch err := json.Unmarshal(body, c); {
	case err != nil: // its text could quote a credential
		return nil, malformed("CONNECT does not hold valid options")
	case c.Protocol < 0 || c.Protocol > ProtocolWithUpdates:
		return nil, &Violation{InvalidProtocol, "unknown protocol level"}
	case c.NoResponders && !c.Headers:
		return nil, &Violation{HeadersRequired, "conflicting options"}
	}
	return c, nil
}
