package install

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// Values are an administrator's choices for an installation.
type Values struct {
	// AppsDomain is the domain of generated route hosts.
	AppsDomain string `json:"appsDomain,omitempty"`
	// ImagePullSecrets name Secrets of the platform's namespace.
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
	Registry         struct {
		Storage Storage `json:"storage,omitzero"`
	} `json:"registry,omitzero"`
	// Broker is merged into the bundle broker's own settings, and has their form.
	Broker map[string]any `json:"broker,omitempty"`
}

// Storage describes the volume that the replicas share.
type Storage struct {
	Size             resource.Quantity                 `json:"size,omitzero"`
	StorageClassName string                            `json:"storageClassName,omitempty"`
	AccessMode       corev1.PersistentVolumeAccessMode `json:"accessMode,omitempty"`
}

// ParseValues reads a values file, and refuses what it does not know.
func ParseValues(text []byte) (Values, error) {
	var v Values
	if err := yaml.UnmarshalStrict(text, &v); err != nil {
		return v, err
	}
	if problems := validation.IsDNS1123Subdomain(v.AppsDomain); v.AppsDomain != "" && len(problems) > 0 {
		return v, fmt.Errorf("appsDomain %q: %s", v.AppsDomain, strings.Join(problems, "; "))
	}
	storage := v.Registry.Storage
	if mode := storage.AccessMode; mode != "" && mode != corev1.ReadWriteOnce && mode != corev1.ReadWriteMany {
		return v, fmt.Errorf("registry.storage.accessMode is %q; it must be ReadWriteOnce or ReadWriteMany", mode)
	}
	if storage.Size.Sign() < 0 {
		return v, errors.New("registry.storage.size must not be negative")
	}
	for section, settings := range v.Broker {
		switch settings.(type) {
		case map[string]any, []any, nil:
		default:
			return v, fmt.Errorf("broker.%s is not a section; settings go under theirs, as in broker.openshift.keep_namespace_on_error", section)
		}
	}
	return v, nil
}

// setting carries values into an object that its users may edit too, and so changes only their part of it.
type setting struct {
	value                 string
	kind, namespace, name string
	set                   func(Object) error
}

func (s setting) concerns(obj Object) bool {
	return obj.GetKind() == s.kind && obj.GetNamespace() == s.namespace && obj.GetName() == s.name
}

func (v Values) settings() []setting {
	var settings []setting
	if v.AppsDomain != "" {
		settings = append(settings, setting{"appsDomain", "Ingress", "", "cluster", func(obj Object) error {
			return unstructured.SetNestedField(obj.Object, v.AppsDomain, "spec", "domain")
		}})
	}
	if len(v.Broker) > 0 {
		settings = append(settings, setting{"broker", "ConfigMap", "openshift-ansible-service-broker", "broker-config", v.setBroker})
	}
	return settings
}

func (v Values) setBroker(obj Object) error {
	const key = "broker-config"
	text, _, _ := unstructured.NestedString(obj.Object, "data", key)
	var config map[string]any
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return fmt.Errorf("reading the broker's present settings: %w", err)
	}
	merged, err := yaml.Marshal(merge(config, v.Broker))
	if err != nil {
		return err
	}
	return unstructured.SetNestedField(obj.Object, string(merged), "data", key)
}

// merge lays over on base: maps merge, null removes, and everything else replaces.
func merge(base, over map[string]any) map[string]any {
	if base == nil {
		base = map[string]any{}
	}
	for key, value := range over {
		switch value := value.(type) {
		case nil:
			delete(base, key)
		case map[string]any:
			under, _ := base[key].(map[string]any)
			base[key] = merge(under, value)
		default:
			base[key] = value
		}
	}
	return base
}
