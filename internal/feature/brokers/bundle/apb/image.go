package apb

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// The labels of a bundle's image.
const (
	SpecLabel          = "com.redhat.apb.spec"
	RuntimeLabel       = "com.redhat.apb.runtime"
	BundleRuntimeLabel = "com.redhat.bundle.runtime"
)

// ErrNotABundle is the error for an image that has no spec.
var ErrNotABundle = errors.New("the image has no label " + SpecLabel)

// Labels returns the labels that make an image a bundle of runtime 2.
func Labels(apbYAML []byte) map[string]string {
	return map[string]string{SpecLabel: base64.StdEncoding.EncodeToString(apbYAML), RuntimeLabel: "2"}
}

// FromLabels reads a bundle's spec, and its runtime (1 or 2), from the labels of its image.
func FromLabels(labels map[string]string) (spec *Spec, runtime int, err error) {
	encoded := strings.Join(strings.Fields(labels[SpecLabel]), "")
	if encoded == "" {
		return nil, 0, ErrNotABundle
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, 0, fmt.Errorf("the label %s is not base64: %w", SpecLabel, err)
	}
	switch written := cmp.Or(labels[BundleRuntimeLabel], labels[RuntimeLabel], "1"); written {
	case "1":
		runtime = 1
	case "2":
		runtime = 2
	default:
		return nil, 0, fmt.Errorf("the image's runtime label must be 1 or 2, not %q", written)
	}
	if spec, err = Parse(data); err != nil {
		return nil, 0, fmt.Errorf("apb.yml: %w", err)
	}
	return spec, runtime, nil
}

// Reserved reports whether an extra-var is one that the broker sets.
func Reserved(name string) bool {
	return name == "namespace" || name == "cluster" || strings.HasPrefix(name, "_apb_")
}
