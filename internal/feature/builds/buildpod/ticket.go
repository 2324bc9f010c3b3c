package buildpod

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/openshift/library-go/pkg/build/naming"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
)

const (
	// TicketPrefix starts every ticket, which goes on with NAMESPACE~BUILD~RANDOM.
	TicketPrefix = "slipway-build~"
	ticketKey    = "ticket"
)

// ErrNoTicket is the error for a password that is not the ticket of a build that is under way.
var ErrNoTicket = errors.New("this is not the ticket of a build that is under way")

// ticketName has a part of the UID, so that a build never meets the Secret of an earlier one of its name.
func ticketName(build *buildv1.Build) string {
	id, _, _ := strings.Cut(string(build.UID), "-")
	return naming.GetName(build.Name, "ticket-"+id, validation.DNS1123SubdomainMaxLength)
}

// Ticket returns a Secret with a new password for a build's gate. It opens only the registry's port, and only until the build ends.
func Ticket(build *buildv1.Build) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: childOf(build, ticketName(build)), Immutable: new(true),
		Data: map[string][]byte{ticketKey: []byte(TicketPrefix + build.Namespace + "~" + build.Name + "~" + rand.Text())},
	}
}

// Verify returns the build whose ticket this is.
func Verify(ctx context.Context, live client.Reader, ticket string) (*buildv1.Build, error) {
	parts := strings.Split(ticket, "~")
	if len(parts) != 4 || len(validation.IsDNS1123Label(parts[1]))+len(validation.IsDNS1123Subdomain(parts[2])) > 0 {
		return nil, ErrNoTicket
	}

	build, secret := &buildv1.Build{}, &corev1.Secret{}
	err := live.Get(ctx, client.ObjectKey{Namespace: parts[1], Name: parts[2]}, build)
	if err == nil {
		err = live.Get(ctx, client.ObjectKey{Namespace: build.Namespace, Name: ticketName(build)}, secret)
	}

	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return nil, err
	case err != nil || buildspec.Finished(build) || subtle.ConstantTimeCompare(secret.Data[ticketKey], []byte(ticket)) != 1:
		return nil, ErrNoTicket
	}
	return build, nil
}
