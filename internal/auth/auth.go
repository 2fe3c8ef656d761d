// Package auth checks clients' credentials: passwords and certificates.
//
// Invariants:
//   - How long a check takes says nothing of how much of a secret was right, nor of
//     whether a user exists.
//   - Logins use at most half of the processors, however many clients try.
//   - No error holds a secret.
//
// It is not for import outside Flotilla, and may change in any release.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
)

// digest stands in for a secret, so that comparisons do not depend on its length.
type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

func (d digest) equal(other digest) bool { return subtle.ConstantTimeCompare(d[:], other[:]) == 1 }
