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
	// decoy is the costliest hash, if there is any. A failure with no hash of its own pays for this one.
	decoy *hash
	turns chan struct{} // one for each login being checked
}

type account struct {
	hash *hash // nil for a password stored as plain text
	// known is the password, once it is. It spares a crowd of reconnecting clients the hash.
	known atomic.Pointer[digest]
}

// NewUsers takes each user's stored password: a hash that CheckHash accepts, or else plain text.
func NewUsers(passwords map[string]string) *Users {
	u := &Users{accounts: make(map[string]*account), turns: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
	for name, stored := range passwords {
		a := new(account)
		if a.hash, _ = parseHash(stored); a.hash == nil {
			a.known.Store(new(digestOf(stored)))
		} else if u.decoy == nil || a.hash.iterations > u.decoy.iterations {
			u.decoy = a.hash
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
	given := digestOf(password)
	if a := u.accounts[name]; a != nil {
		if known := a.known.Load(); known != nil && known.equal(given) {
			return true
		}
		if a.hash != nil {
			if !a.hash.matches(password) {
				return false
			}
			a.known.Store(&given)
			return true
		}
	}
	if u.decoy != nil {
		u.decoy.matches(password)
	}
	return false
}
