package auth

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/proto"
)

const (
	newIterations = 100_000
	maxTurnWait   = 5 * time.Second
	maxRemembered = 1 << 16
)

// errBusy says nothing of the credentials.
var errBusy = proto.Errorf(proto.CodeBusy, "too many logins are waiting; try again")

// Passwords makes and checks the hashes of passwords.
type Passwords struct {
	turns chan struct{} // one for each hash being worked out
	// slowest is the longest that a check has taken lately. Every failure takes as long.
	slowest atomic.Int64

	mu sync.Mutex
	// known has each hash's password, once that is known. It spares a crowd of reconnecting clients the work.
	known map[string]digest
}

// NewPasswords returns a checker.
func NewPasswords() *Passwords {
	return &Passwords{turns: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)), known: map[string]digest{}}
}

// IsBcrypt reports whether a stored password is a bcrypt hash, as nats-server has them.
func IsBcrypt(stored string) bool {
	_, err := bcrypt.Cost([]byte(stored))
	return err == nil && strings.HasPrefix(stored, "$2")
}

// Hash returns a new pbkdf2-sha256 hash. It fails with proto.CodeBusy.
func (p *Passwords) Hash(ctx context.Context, password string) (stored string, err error) {
	var sum []byte
	salt := make([]byte, minHashBytes)
	_, _ = rand.Read(salt) // documented never to fail
	if busy := p.inTurn(ctx, func() { sum, err = pbkdf2.Key(sha256.New, password, salt, newIterations, sha256.Size) }); busy != nil {
		return "", busy
	}
	text := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s$%d$%s$%s", hashScheme, newIterations, text(salt), text(sum)), err
}

// Check takes a hash of either kind, plain text, or nothing for a user who does not
// exist. It fails with proto.CodeBusy.
func (p *Passwords) Check(ctx context.Context, stored, password string) (right bool, err error) {
	given := digestOf(password)
	parsed, _ := parseHash(stored)
	hashed := parsed != nil || IsBcrypt(stored)
	if stored != "" && password != "" && (p.remembers(stored, given) || !hashed && digestOf(stored).equal(given)) {
		return true, nil
	}
	var took time.Duration
	err = p.inTurn(ctx, func() {
		began := time.Now()
		switch {
		case p.remembers(stored, given): // from a login that was ahead of this one
			right = true
			return
		case parsed != nil:
			right = parsed.matches(password)
		case hashed:
			right = bcrypt.CompareHashAndPassword([]byte(stored), []byte(password)) == nil
		default:
			decoy(newIterations).matches(password)
		}
		took = time.Since(began)
		p.slowest.Store(max(int64(took), p.slowest.Load()/100*99))
		if right = right && password != ""; right {
			p.remember(stored, given)
		}
	})
	if err == nil && !right {
		wake.Sleep(ctx, time.Duration(p.slowest.Load())-took)
	}
	return right, err
}

func (p *Passwords) inTurn(ctx context.Context, work func()) error {
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
		work()
		return nil
	case <-time.After(maxTurnWait):
	case <-ctx.Done():
	}
	return errBusy
}

func (p *Passwords) remembers(stored string, given digest) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, found := p.known[stored]
	return found && known.equal(given)
}

func (p *Passwords) remember(stored string, given digest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.known) == maxRemembered {
		clear(p.known)
	}
	p.known[stored] = given
}
