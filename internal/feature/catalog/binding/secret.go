package binding

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/feature/catalog/access"
	"github.com/slipway-project/slipway/internal/feature/catalog/offering"
	"github.com/slipway-project/slipway/internal/feature/catalog/operation"
	"github.com/slipway-project/slipway/internal/feature/catalog/status"
)

const (
	reasonInjecting = "ErrorInjectingBindResult"
	// credentialsID, on a Secret, is the broker's id of the credentials in it.
	credentialsID = sc.GroupName + "/binding-id"
	// changedBy, on a Secret, is the id of the last credentials that differed from those before them.
	changedBy = sc.GroupName + "/changed-by"
)

func secretKey(binding *sc.ServiceBinding) client.ObjectKey {
	return client.ObjectKey{Namespace: binding.Namespace, Name: binding.Spec.SecretName}
}

// owns reports whether a Secret is this binding's. It still is after its owner reference was taken
// off, which is done to keep Secrets when the catalog is removed.
func (s *subject) owns(secret client.Object) bool {
	if metav1.GetControllerOfNoCopy(secret) != nil {
		return metav1.IsControlledBy(secret, s.binding)
	}
	return s.bound() && secret.GetAnnotations()[credentialsID] == s.binding.Status.ExternalID
}

func (s *subject) foreignSecret() error {
	return status.Problemf(reasonInjecting, "Secret %q exists and does not belong to this binding; delete it, or make a binding with another spec.secretName", s.binding.Spec.SecretName)
}

// checkSecret reports whether the Secret holds the credentials in use, and returns a Problem if it is not ours.
func (s *subject) checkSecret(ctx context.Context) (intact bool, err error) {
	look := func(from client.Reader) (bool, error) {
		secret := offering.SecretMetadata()
		if err := from.Get(ctx, secretKey(s.binding), secret); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		if !s.owns(secret) {
			return false, s.foreignSecret()
		}
		id := secret.Annotations[credentialsID]
		return id != "" && (id == s.binding.Status.ExternalID || id == s.binding.Status.PendingExternalID), nil
	}
	if intact, _ = look(s.loop.Cache); intact {
		return true, nil
	}
	return look(s.loop.Live) // Bad news from the cache may be old.
}

// store puts credentials into the Secret, and reports whether they differ from what it held before.
// The answer is the same when it is repeated.
func (s *subject) store(ctx context.Context, id string, result operation.Result) (changed bool, err error) {
	if !s.bound() && !result.Exists { // There is no Secret yet, unless a crash left one.
		if err := s.write(ctx, &corev1.Secret{}, id, result); !apierrors.IsAlreadyExists(err) {
			return true, err
		}
	}

	secret := &corev1.Secret{}
	switch err := s.loop.Live.Get(ctx, secretKey(s.binding), secret); {
	case client.IgnoreNotFound(err) != nil:
		return false, fmt.Errorf("reading Secret %s: %w", s.binding.Spec.SecretName, err)
	case err == nil && !s.owns(secret):
		return false, s.foreignSecret()
	}

	switch {
	case !result.Exists || result.Binding.Credentials != nil:
		err = s.write(ctx, secret, id, result)
	case secret.Annotations[credentialsID] != id: // Otherwise they were stored just before a crash.
		err = fmt.Errorf("%w: it had made the binding before, and does not repeat the credentials", operation.ErrUnusable)
	}
	return secret.Annotations[changedBy] == id, err
}

// write creates the Secret, or updates one that was read.
func (s *subject) write(ctx context.Context, secret *corev1.Secret, id string, result operation.Result) error {
	sources, err := s.readSources(ctx)
	if err != nil {
		return err
	}
	data, err := transform(result.Binding.Credentials, s.binding.Spec.SecretTransforms, sources)
	if err != nil {
		return status.Problemf(reasonInjecting, "%v", err)
	}

	exists := secret.ResourceVersion != ""
	if !exists || !maps.EqualFunc(secret.Data, data, bytes.Equal) {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, changedBy, id)
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, credentialsID, id)
	secret.Namespace, secret.Name, secret.Data = s.binding.Namespace, s.binding.Spec.SecretName, data
	if err := controllerutil.SetControllerReference(s.binding, secret, s.loop.Client.Scheme(), controllerutil.WithBlockOwnerDeletion(false)); err != nil {
		return err
	}

	if exists {
		err = s.loop.Client.Update(ctx, secret)
	} else {
		err = s.loop.Client.Create(ctx, secret)
	}
	switch {
	case apierrors.IsInvalid(err):
		return status.Problemf(reasonInjecting, "%v", err)
	case err != nil:
		return fmt.Errorf("writing Secret %s: %w", secret.Name, err)
	}
	return nil
}

func (s *subject) checkSources(ctx context.Context) error {
	_, err := s.readSources(ctx)
	return err
}

// readSources returns the data of each addKeysFrom, by its place among the transforms.
func (s *subject) readSources(ctx context.Context) (map[int]map[string][]byte, error) {
	sources := map[int]map[string][]byte{}
	for i, transform := range s.binding.Spec.SecretTransforms {
		if transform.AddKeysFrom == nil {
			continue
		}
		key := sourceKey(s.binding, transform.AddKeysFrom)
		if key.Namespace != s.binding.Namespace {
			// Admission has checked this, but every rotation reads again, and rights can be withdrawn.
			if err := access.ReadSecret(ctx, s.loop.Client, s.binding.Spec.UserInfo, key); err != nil {
				return nil, err
			}
		}
		var secret corev1.Secret
		if err := s.loop.Live.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
			return nil, status.Problemf(reasonInjecting, "Secret %s, named in addKeysFrom, does not exist; create it", key)
		} else if err != nil {
			return nil, fmt.Errorf("reading Secret %s: %w", key, err)
		}
		sources[i] = secret.Data
	}
	return sources, nil
}

// Release deletes the Secret now, so that a new binding of the same name need not wait for the
// garbage collector.
func (s *subject) Release(ctx context.Context) error {
	if controllerutil.ContainsFinalizer(s.binding, metav1.FinalizerOrphanDependents) {
		return nil
	}
	if err := s.releaseApps(ctx); err != nil {
		return err
	}

	secret := offering.SecretMetadata()
	if err := s.loop.Live.Get(ctx, secretKey(s.binding), secret); err != nil || !metav1.IsControlledBy(secret, s.binding) {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(s.loop.Client.Delete(ctx, secret, client.Preconditions{ResourceVersion: new(secret.ResourceVersion)}))
}
