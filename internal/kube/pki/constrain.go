package pki

import (
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
)

// Constrained returns a second certificate of the authority p, with the same name and key, that vouches
// only for servers, and only for the hosts of the given certificates and the names beneath those.
// Whoever trusts it accepts what p has signed for those hosts, and nothing else that p's key may sign.
func (p Pair) Constrained(served ...*x509.Certificate) ([]byte, error) {
	authority, err := p.signer()
	if err != nil {
		return nil, err
	}
	want := &x509.Certificate{
		RawSubject: authority.cert.RawSubject, SubjectKeyId: authority.cert.SubjectKeyId,
		NotBefore: authority.cert.NotBefore, NotAfter: authority.cert.NotAfter,
		KeyUsage: x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		PermittedDNSDomainsCritical: true, PermittedEmailAddresses: []string{"invalid"}, PermittedURIDomains: []string{"invalid"},
	}

	for _, cert := range served {
		for _, name := range cert.DNSNames {
			want.PermittedDNSDomains = append(want.PermittedDNSDomains, strings.TrimPrefix(name, "*."))
		}
		for _, ip := range cert.IPAddresses {
			if !slices.ContainsFunc(want.PermittedIPRanges, func(known *net.IPNet) bool { return known.Contains(ip) }) {
				want.PermittedIPRanges = append(want.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
			}
		}
	}
	slices.Sort(want.PermittedDNSDomains)
	want.PermittedDNSDomains = slices.Compact(want.PermittedDNSDomains)

	// A kind of name with no constraint would be open to all.
	if len(want.PermittedDNSDomains) == 0 || len(want.PermittedIPRanges) == 0 {
		return nil, errors.New("an authority can be constrained only to at least one name and one address")
	}
	return authority.sign(want, authority.key.Public())
}
