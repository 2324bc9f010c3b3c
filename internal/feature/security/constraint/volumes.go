package constraint

import (
	"reflect"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/domain/project"
)

func (r rules) checkVolumes(f *faults, volumes []corev1.Volume) {
	for i, volume := range volumes {
		kind, at := volumeType(volume.VolumeSource), field.NewPath("spec", "volumes").Index(i)
		switch {
		case !r.allowsVolume(kind) && (!isToken(volume.Projected) || !r.allowsToken()):
			f.add(field.Invalid(at, string(kind), string(kind)+" volumes are not allowed to be used"), remove(at.String()))
		case volume.FlexVolume != nil && len(r.AllowedFlexVolumes) > 0 &&
			!slices.Contains(r.AllowedFlexVolumes, securityv1.AllowedFlexVolume{Driver: volume.FlexVolume.Driver}):
			f.add(field.Invalid(at.Child("driver"), volume.FlexVolume.Driver, "Flexvolume driver is not allowed to be used"), remove(at.String()))
		}
	}
}

func (r rules) allowsVolume(kind securityv1.FSType) bool {
	if kind == securityv1.FSTypeHostPath {
		return r.AllowHostDirVolumePlugin
	}
	return slices.Contains(r.Volumes, kind) || slices.Contains(r.Volumes, securityv1.FSTypeAll)
}

func (r rules) allowsToken() bool {
	return r.allowsVolume(securityv1.FSTypeSecret) || r.allowsVolume(securityv1.FSTypeServiceAccountToken)
}

// volumeType is the name of the source's one field, but for two that constraints spell differently.
func volumeType(source corev1.VolumeSource) securityv1.FSType {
	switch {
	case source.CephFS != nil:
		return securityv1.FSTypeCephFS
	case source.VsphereVolume != nil:
		return securityv1.FSTypeVsphereVolume
	}

	fields := reflect.ValueOf(source)
	for i := range fields.NumField() {
		if !fields.Field(i).IsZero() {
			name, _, _ := strings.Cut(fields.Type().Field(i).Tag.Get("json"), ",")
			return securityv1.FSType(name)
		}
	}
	return "unknown"
}

// isToken recognizes the volume in which a pod gets its service account's token.
func isToken(volume *corev1.ProjectedVolumeSource) bool {
	return volume != nil && !slices.ContainsFunc(volume.Sources, func(s corev1.VolumeProjection) bool {
		switch {
		case s.ServiceAccountToken != nil:
			return s.ServiceAccountToken.Audience != ""
		case s.ConfigMap != nil:
			return s.ConfigMap.Name != "kube-root-ca.crt" && s.ConfigMap.Name != project.ServiceCAConfigMap
		case s.DownwardAPI != nil:
			return slices.ContainsFunc(s.DownwardAPI.Items, func(item corev1.DownwardAPIVolumeFile) bool {
				return item.FieldRef == nil || item.FieldRef.FieldPath != "metadata.namespace"
			})
		}
		return true
	})
}
