package auth

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	hashScheme    = "pbkdf2-sha256"
	minIterations = 10_000
	minHashBytes  = 16 // of the salt too
)

// ErrNotHash means that a stored password does not even have the form of a hash.
var ErrNotHash = errors.New("it is not of the form " + hashScheme + "$<iterations>$<salt>$<hash>")

// hash is a password as MelonMQ stores it.
type hash struct {
	iterations int
	salt, sum  []byte
}

// CheckHash says why a stored password is not a valid hash, and so is taken as plain text.
func CheckHash(stored string) error {
	_, err := parseHash(stored)
	return err
}

func parseHash(stored string) (*hash, error) {
	parts := strings.Split(stored, "$")
	if !strings.EqualFold(parts[0], hashScheme) {
		return nil, ErrNotHash
	}
	if len(parts) != 4 {
		return nil, errors.New("it does not have four parts between $ signs, as if a shell had expanded them")
	}
	iterations, err := strconv.ParseInt(parts[1], 10, 32)
	if err != nil || iterations < minIterations {
		return nil, fmt.Errorf("its iterations are not a number of at least %d", minIterations)
	}
	salt, saltErr := base64.StdEncoding.DecodeString(parts[2])
	sum, sumErr := base64.StdEncoding.DecodeString(parts[3])
	if saltErr != nil || sumErr != nil || min(len(salt), len(sum)) < minHashBytes {
		return nil, fmt.Errorf("its salt and hash are not both base64 of at least %d bytes", minHashBytes)
	}
	return &hash{int(iterations), salt, sum}, nil
}

// decoy returns a hash that takes so many rounds to check.
func decoy(rounds int) *hash {
	return &hash{rounds, make([]byte, minHashBytes), make([]byte, sha256.Size)}
}

func (h *hash) matches(password string) bool {
	sum, err := pbkdf2.Key(sha256.New, password, h.salt, h.iterations, len(h.sum))
	return err == nil && subtle.ConstantTimeCompare(sum, h.sum) == 1
}
