package htpasswd

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

const (
	namespace  = "slipway-system"
	secretName = "htpasswd"
	key        = "htpasswd"

	// FirstUser is the account of a new cluster.
	FirstUser = "developer"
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
	secrets := s.Kube.CoreV1().Secrets(namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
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
		if err := edit(accounts); err != nil {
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
	password := strings.ToLower(rand.Text()[:20])
	hash, err := Hash(password)
	if err != nil {
		return "", err
	}
	_, err = s.Kube.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName},
		StringData: map[string]string{key: Accounts{FirstUser: hash}.String()},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return "", nil
	}
	return password, err
}
