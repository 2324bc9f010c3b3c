// Package session keeps a visitor's token in their browser, where no other port of the host can get at it.
//
// A browser sends a cookie to every port of its host, but keeps local storage apart for each. So the token is
// encrypted and kept in local storage, from where the console's script sends it with each request. The cookie
// holds only the random key. Neither half is of use alone, and no script can read the key.
package session

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strings"
)

const (
	// Header carries the encrypted token: to the browser at a login, and from it with every request.
	Header = "Slipway-Session"
	// Protocol is the subprotocol of the console's WebSockets. A script cannot set their headers, so it offers
	// the encrypted token as a second subprotocol.
	Protocol = "slipway"

	// The prefix stops a page on another host from setting the cookie.
	cookieName = "__Host-slipway"
	keySize    = 32
)

var encoding = base64.RawURLEncoding

// Start gives the browser both halves of a new session.
func Start(w http.ResponseWriter, token string) error {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // It never fails.
	aead, err := newCipher(key)
	if err != nil {
		return err
	}

	w.Header().Set(Header, encoding.EncodeToString(aead.Seal(nil, nil, []byte(token), nil)))
	setCookie(w, encoding.EncodeToString(key), 0)
	return nil
}

// End makes the browser forget the key.
func End(w http.ResponseWriter) { setCookie(w, "", -1) }

// Token returns the token of a request that has both halves of a session, and otherwise nothing.
func Token(r *http.Request) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return ""
	}
	key, err := encoding.DecodeString(cookie.Value)
	if err != nil {
		return ""
	}
	aead, err := newCipher(key)
	if err != nil {
		return ""
	}

	text := r.Header.Get(Header)
	if offered, found := strings.CutPrefix(r.Header.Get("Sec-WebSocket-Protocol"), Protocol+","); found {
		text = strings.TrimSpace(offered)
	}
	sealed, err := encoding.DecodeString(text)
	if err != nil {
		return ""
	}
	token, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return ""
	}
	return string(token)
}

func newCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func setCookie(w http.ResponseWriter, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, MaxAge: maxAge, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode,
	})
}
