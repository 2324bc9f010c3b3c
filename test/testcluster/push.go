package testcluster

import (
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Token returns a token of a service account, once that exists.
func (c *Cluster) Token(t testing.TB, namespace, account string) string {
	t.Helper()
	request := &authenticationv1.TokenRequest{}
	Eventually(t, func() error {
		owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}
		return c.Client.SubResource("token").Create(t.Context(), owner, request)
	})
	return request.Status.Token
}

// PushImage pushes to PROJECT/NAME:TAG of the integrated registry as the project's builder, and returns the digest.
func (c *Cluster) PushImage(t testing.TB, target string, image v1.Image) string {
	t.Helper()
	project, _, _ := strings.Cut(target, "/")
	tag, err := name.NewTag(c.Status(t).Registry + "/" + target)
	if err != nil {
		t.Fatal(err)
	}
	auth := remote.WithAuth(&authn.Basic{Username: "builder", Password: c.Token(t, project, "builder")})
	// A new project's roles take a moment to reach the authorizer.
	Eventually(t, func() error { return remote.Write(tag, image, auth, remote.WithContext(t.Context())) })
	digest, err := image.Digest()
	if err != nil {
		t.Fatal(err)
	}
	return digest.String()
}
