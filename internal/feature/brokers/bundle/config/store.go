package config

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/slipway-project/slipway/internal/kube/backoff"
)

const (
	// Name is the name of the ConfigMap with the settings, and of its key.
	Name = "broker-config"
	// StatusName is the name of the ConfigMap in which the broker reports.
	StatusName = "broker-status"
	// ProblemsKey holds, in that report, what is wrong with the settings.
	ProblemsKey = "config-problems"

	acceptedKey = "accepted-config"
)

// A Store reads the settings from the cluster at each use, so that all replicas agree on them.
type Store struct {
	// Client reads live.
	Client    client.Client
	Namespace string
}

func (s Store) data(ctx context.Context, name string) (map[string]string, error) {
	found := &corev1.ConfigMap{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, found); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s: %w", name, err)
	}
	return found.Data, nil
}

// read returns the written settings, or why they are invalid.
func (s Store) read(ctx context.Context) (text string, c *Config, invalid, err error) {
	data, err := s.data(ctx, Name)
	text, found := data[Name]
	if !found && len(data) > 0 {
		return "", nil, fmt.Errorf("it needs the key %q", Name), nil
	}
	c, invalid = Parse(text)
	return text, c, invalid, err
}

// Load returns the settings in force: those that are written, or else the last that were valid.
func (s Store) Load(ctx context.Context) (*Config, error) {
	text, c, invalid, err := s.read(ctx)
	if err != nil || invalid == nil {
		return c, err
	}
	status, err := s.Status(ctx)
	if err != nil {
		return nil, err
	}
	if c, err = Parse(status[acceptedKey]); err != nil {
		return nil, fmt.Errorf("%s is invalid: %w", Name, invalid)
	}
	// A mistake elsewhere in the file must not disarm the emergency stop.
	var stop struct{ Broker struct{ Paused bool } }
	if yaml.Unmarshal([]byte(text), &stop) == nil && stop.Broker.Paused {
		c.Broker.Paused = true
	}
	return c, nil
}

// Invalid says why the written settings are not in force, if they are not.
func (s Store) Invalid(ctx context.Context) error {
	_, _, invalid, err := s.read(ctx)
	if invalid != nil {
		return notInForce(invalid)
	}
	return err
}

func notInForce(invalid error) error {
	return fmt.Errorf("%s is invalid, so the last valid settings stay in force: %w", Name, invalid)
}

// Review remembers valid settings, and reports and returns what is wrong with the written ones.
func (s Store) Review(ctx context.Context) (problems string, err error) {
	text, c, invalid, err := s.read(ctx)
	if err != nil {
		return "", err
	}
	if invalid != nil {
		problems = notInForce(invalid).Error()
		return problems, s.Report(ctx, map[string]string{ProblemsKey: problems})
	}
	problems = strings.Join(c.Warnings, "\n")
	return problems, s.Report(ctx, map[string]string{ProblemsKey: problems, acceptedKey: text})
}

// Status returns all that has been reported.
func (s Store) Status(ctx context.Context) (map[string]string, error) { return s.data(ctx, StatusName) }

// Report sets keys of the status. An empty value removes its key.
func (s Store) Report(ctx context.Context, values map[string]string) error {
	return backoff.OnConflict(func() error {
		status := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: StatusName}}
		_, err := controllerutil.CreateOrUpdate(ctx, s.Client, status, func() error {
			if status.Data == nil {
				status.Data = map[string]string{}
			}
			for key, value := range values {
				if status.Data[key] = value; value == "" {
					delete(status.Data, key)
				}
			}
			return nil
		})
		return err
	})
}

// Secret returns the content of a Secret that the settings name.
func (s Store) Secret(ctx context.Context, name string) (map[string][]byte, error) {
	secret := &corev1.Secret{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, secret); err != nil {
		return nil, fmt.Errorf("reading a Secret that %s names: %w", Name, err)
	}
	return secret.Data, nil
}

// A Login is a registry's credentials.
type Login struct{ User, Password, Token string }

// Login returns the credentials for a registry, which may be empty.
func (s Store) Login(ctx context.Context, r *Registry) (Login, error) {
	if r.AuthType != "secret" {
		return Login{r.User, r.Password, r.Token}, nil
	}
	data, err := s.Secret(ctx, r.AuthName)
	value := func(key string) string { return strings.TrimSpace(string(data[key])) }
	return Login{value("username"), value("password"), value("token")}, err
}

// Basic returns the login as a registry's token service takes it. Quay takes its OAuth tokens under a fixed name.
func (l Login) Basic() (user, password string) {
	switch {
	case l.Password != "" || l.Token == "":
		return l.User, l.Password
	case l.User == "":
		return "$oauthtoken", l.Token
	}
	return l.User, l.Token
}
