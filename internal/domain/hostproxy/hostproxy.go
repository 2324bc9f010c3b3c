// Package hostproxy says what tenants may know of the proxy through which the platform goes out.
package hostproxy

import (
	"net/url"
	"strings"
)

// WithoutLogin returns a proxy's address with no user name and no password. It is empty if the setting cannot be read.
func WithoutLogin(setting string) string {
	if setting != "" && !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}

	// An unescaped slash in a password makes a host of the login, and a path of the rest.
	proxy, err := url.Parse(setting)
	if err != nil || proxy.User == nil && strings.Contains(setting, "@") {
		return ""
	}
	return (&url.URL{Scheme: proxy.Scheme, Host: proxy.Host}).String()
}
