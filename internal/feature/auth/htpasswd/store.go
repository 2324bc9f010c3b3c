package htpasswd

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacv1 "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	namespace  = "slipway-system"
	secretName = "htpasswd"
	key        = "htpasswd"
	rbacGroup  = "rbac.authorization.k8s.io"

	// FirstUser is the account of a new cluster.
	FirstUser = "developer"
	// FirstAdmin is its administrator.
	FirstAdmin = "kubeadmin"
	// adminAnnotation records on the Secret that FirstAdmin was made, so that removing the account lasts.
	adminAnnotation = "slipway.internal/first-admin"
)

// Store is the cluster's Secret of accounts.
type Store struct{ Kube kubernetes.Interface }

// Read returns the accounts. A line that a hand edit has spoilt locks out its own user alone.
func (s Store) Read(ctx context.Context) (Accounts, error) {
	secret, err := s.Kube.CoreV1().Secrets(namespace).Get(ctx, secretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Accounts{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the accounts: %w", err)
	}
	accounts, _ := Parse(string(secret.Data[key]))
	return accounts, nil
}

// Change edits the accounts. If another writer comes first, edit is called again.
func (s Store) Change(ctx context.Context, edit func(Accounts) error) error {
	return s.change(ctx, func(_ *corev1.Secret, accounts Accounts) error { return edit(accounts) })
}

func (s Store) change(ctx context.Context, edit func(*corev1.Secret, Accounts) error) error {
	secrets := s.Kube.CoreV1().Secrets(namespace)
	return backoff.OnConflict(func() error {
		secret, err := secrets.Get(ctx, secretName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("this cluster has no accounts (%w); start it again without --bare", err)
		}
		if err != nil {
			return err
		}

		accounts, err := Parse(string(secret.Data[key]))
		if err != nil {
			return fmt.Errorf("mend the Secret %s/%s first: %w", namespace, secretName, err)
		}
		if err := edit(secret, accounts); err != nil {
			return err
		}

		secret.StringData = map[string]string{key: accounts.String()}
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}

// Init gives a cluster that has never had accounts its FirstUser, and returns
// that user's random password. On any other cluster it returns nothing.
func (s Store) Init(ctx context.Context) (string, error) {
	secrets := s.Kube.CoreV1().Secrets(namespace)
	if _, err := secrets.Get(ctx, secretName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return "", err
	}

	password, hash, err := randomPassword()
	if err != nil {
		return "", err
	}
	_, err = secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName},
		StringData: map[string]string{key: Accounts{FirstUser: hash}.String()},
	}, metav1.CreateOptions{})
	return password, err
}

// InitAdmin makes FirstAdmin once in a cluster's life, after Init, and returns the random password.
// Later it returns nothing, as it does if an ordinary user has that name or the accounts need mending.
func (s Store) InitAdmin(ctx context.Context) (string, error) {
	secret, err := s.Kube.CoreV1().Secrets(namespace).Get(ctx, secretName, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	accounts, spoilt := Parse(string(secret.Data[key]))
	if due := secret.Annotations[adminAnnotation] == "" && accounts[FirstAdmin] == "" && spoilt == nil; !due {
		return "", nil
	}

	password, hash, err := randomPassword()
	if err != nil {
		return "", err
	}
	if err := s.MakeAdmin(ctx, FirstAdmin); err != nil {
		return "", err
	}
	return password, s.change(ctx, func(secret *corev1.Secret, accounts Accounts) error {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, adminAnnotation, FirstAdmin)
		accounts[FirstAdmin] = hash
		return nil
	})
}

// MakeAdmin gives a user the role cluster-admin.
func (s Store) MakeAdmin(ctx context.Context, name string) error {
	binding := rbacv1.ClusterRoleBinding("cluster-admin:" + name).
		WithRoleRef(rbacv1.RoleRef().WithAPIGroup(rbacGroup).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacv1.Subject().WithAPIGroup(rbacGroup).WithKind("User").WithName(name))
	if _, err := s.Kube.RbacV1().ClusterRoleBindings().Apply(ctx, binding, metav1.ApplyOptions{FieldManager: "slipway", Force: true}); err != nil {
		return fmt.Errorf("making %s an administrator: %w", name, err)
	}
	return nil
}

func randomPassword() (password, hash string, err error) {
	password = strings.ToLower(rand.Text()[:20])
	hash, err = Hash(password)
	return password, hash, err
}
