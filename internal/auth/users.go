package auth

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

const maxLoginWait = 5 * time.Second

var (
	errDenied = errors.New("the user name or password is wrong")
	errBusy   = proto.Errorf(proto.CodeBusy, "too many logins are waiting; try again")
)

// Users are those who may log in with a password.
type Users struct {
	accounts map[string]*account
	// rounds is the cost of the costliest hash. Every failure pays it, whatever its user's own is.
	rounds  int
	matches func(*hash, string) bool // tests count the rounds here
	turns   chan struct{}            // one for each login being checked
}

type account struct {
	hash *hash // nil for a password stored as plain text
	// known is the password, once it is. It spares a crowd of reconnecting clients the hash.
	known atomic.Pointer[digest]
}

// NewUsers takes each user's stored password: a hash that CheckHash accepts, or else plain text.
func NewUsers(passwords map[string]string) *Users {
	u := &Users{accounts: make(map[string]*account), matches: (*hash).matches, turns: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
	for name, stored := range passwords {
		a := new(account)
		if a.hash, _ = parseHash(stored); a.hash == nil {
			a.known.Store(new(digestOf(stored)))
		} else {
			u.rounds = max(u.rounds, a.hash.rounds())
		}
		u.accounts[name] = a
	}
	return u
}

// Authenticate returns nil for a user's password. If the login does not get its turn within
// a few seconds, the error has proto.CodeBusy, and says nothing of the credentials.
func (u *Users) Authenticate(name, password string) error {
	if u == nil || name == "" || password == "" {
		return errDenied
	}
	// A known password waits too. Otherwise, having to wait would tell that a guess is wrong.
	select {
	case u.turns <- struct{}{}:
		defer func() { <-u.turns }()
	case <-time.After(maxLoginWait):
		return errBusy
	}
	if !u.admits(name, password) {
		return errDenied
	}
	return nil
}

func (u *Users) admits(name, password string) bool {
	given, owed := digestOf(password), u.rounds
	if a := u.accounts[name]; a != nil {
		if known := a.known.Load(); known != nil && known.equal(given) {
			return true
		}
		if a.hash != nil {
			if u.matches(a.hash, password) {
				a.known.Store(&given)
				return true
			}
			owed -= a.hash.rounds()
		}
	}
	if owed > 0 {
		u.matches(decoy(owed), password)
	}
	return false
}
