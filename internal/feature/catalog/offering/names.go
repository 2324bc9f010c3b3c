package offering

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
)

// ObjectName returns the name of the class or plan with a broker's id. Existing manifests refer to
// these names, so the rule is fixed: what cannot stand in a name is written as z, its hex code, z.
func ObjectName(id string) string {
	var name []byte
	for i, r := range id {
		inside := i > 0 && i < len(id)-1
		switch {
		case r >= 'a' && r < 'z', r >= '0' && r <= '9',
			r == '-' && inside && name[len(name)-1] != '.',
			r == '.' && inside && name[len(name)-1] != '.' && name[len(name)-1] != '-':
			name = append(name, byte(r))
		default:
			name = fmt.Appendf(name, "z%xz", r)
		}
	}
	if len(name) > validation.DNS1123LabelMaxLength {
		return fmt.Sprintf("%s-%x", strings.TrimSuffix(string(name[:30]), "."), md5.Sum([]byte(id)))
	}
	return string(name)
}

// lookupLabel returns a label by which clients find objects whose field has a value.
func lookupLabel(field, value string) (key, hash string) {
	return sc.GroupName + "/" + field, fmt.Sprintf("%x", sha256.Sum224([]byte(value)))
}

// LookupLabels returns the labels by which clients find a class or plan.
func LookupLabels(o sc.Offering) map[string]string {
	prefix := Scope(o.GetNamespace()).field()
	fields := map[string]string{
		"spec.externalName": o.OfferingSpec().ExternalName, "spec.externalID": o.OfferingSpec().ExternalID,
		prefix + "BrokerName": o.BrokerName(),
	}
	if plan, ok := o.(sc.Plan); ok {
		fields[prefix+"ClassRef.name"] = plan.ClassName()
	}
	labels := map[string]string{}
	for field, value := range fields {
		key, hash := lookupLabel(field, value)
		labels[key] = hash
	}
	return labels
}
