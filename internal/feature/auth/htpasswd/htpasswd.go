// Package htpasswd keeps the accounts of an embedded cluster: names and bcrypt
// hashes, in htpasswd's format, in one Secret.
package htpasswd

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"
)

// maxCost keeps one imported hash from holding a core for minutes at each login.
const maxCost = 14

// The ways in which a change can be refused.
var (
	ErrExists  = errors.New("already exists")
	ErrUnknown = errors.New("does not exist")
)

// With no colon, a name cannot pass for one of Kubernetes' own.
var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@+-]*$`)

// Accounts maps each user's name to the hash of their password.
type Accounts map[string]string

// Parse reads an htpasswd file. It returns the accounts that it could read,
// and an error that names each line that it could not.
func Parse(content string) (Accounts, error) {
	accounts := Accounts{}
	var problems []error
	for i, line := range strings.Split(content, "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		name, hash, found := strings.Cut(line, ":")
		cost, costErr := bcrypt.Cost([]byte(hash))
		err := CheckName(name)
		switch {
		case !found:
			err = errors.New("it is not NAME:HASH")
		case err != nil:
		case accounts[name] != "":
			err = fmt.Errorf("%s is listed twice", name)
		case costErr != nil:
			err = fmt.Errorf("the hash of %s is not bcrypt; make it again with `htpasswd -B`", name)
		case cost > maxCost:
			err = fmt.Errorf("the hash of %s has cost %d, and the limit is %d", name, cost, maxCost)
		default:
			accounts[name] = hash
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("line %d: %w", i+1, err))
		}
	}
	return accounts, errors.Join(problems...)
}

// CheckName fails unless name can be a user's.
func CheckName(name string) error {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 128 {
		return fmt.Errorf("%q is not a user name: use up to 128 letters, digits and _.@+-, starting with a letter or digit", name)
	}
	return nil
}

// Hash returns what is stored for a password.
func Hash(password string) (string, error) {
	if len(password) < 8 || len(password) > 72 {
		return "", errors.New("a password must have 8 to 72 bytes")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// Names returns the users' names in order.
func (a Accounts) Names() []string { return slices.Sorted(maps.Keys(a)) }

// String returns the accounts as an htpasswd file.
func (a Accounts) String() string {
	var file strings.Builder
	for _, name := range a.Names() {
		fmt.Fprintf(&file, "%s:%s\n", name, a[name])
	}
	return file.String()
}

// decoy is checked for a name that has no account, so that the time of a refusal does not tell who has one.
var decoy = sync.OnceValue(func() string {
	hash, _ := Hash("no one's password")
	return hash
})

// Matches reports whether the user exists and has this password.
func (a Accounts) Matches(name, password string) bool {
	hash, exists := a[name]
	if !exists {
		hash = decoy()
	}
	return bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil && exists
}
