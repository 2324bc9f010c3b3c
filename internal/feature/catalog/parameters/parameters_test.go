package parameters

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	sc "github.com/slipway-project/slipway/api/servicecatalog/v1beta1"
	"github.com/slipway-project/slipway/internal/domain/planschema"
)

func raw(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func build(t *testing.T, inline, secret string, uid types.UID) (*Set, error) {
	live := fake.NewClientBuilder().WithObjects(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "given", UID: uid}, Data: map[string][]byte{"json": []byte(secret)},
	}).Build()
	spec := &sc.RequestSpec{Parameters: raw(inline), ParametersFrom: []sc.ParametersFromSource{{SecretKeyRef: sc.SecretKeyReference{Name: "given", Key: "json"}}}}
	return Build(t.Context(), live, "shop", spec, nil)
}

func TestBuildRefusesWithoutQuotingASecret(t *testing.T) {
	for _, row := range []struct{ inline, secret, want string }{
		{`{"password": "a"}`, `{"password": "hunter22"}`, `"password" is given twice`},
		{`{}`, `hunter22`, "must hold a JSON object"},
		{`{}`, `["hunter22"]`, "must hold a JSON object"},
		{`{}`, `{"a": "` + strings.Repeat("hunter22", planschema.MaxParameters/8) + `"}`, "the limit is 256 KiB"},
	} {
		if _, err := build(t, row.inline, row.secret, "uid"); err == nil || !strings.Contains(err.Error(), row.want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("want %q, got %v", row.want, err)
		}
	}
}

func TestTheChecksumFollowsValuesAndCannotBeGuessed(t *testing.T) {
	checksum := func(secret string, uid types.UID) string {
		set, err := build(t, `{}`, secret, uid)
		if err != nil {
			t.Fatal(err)
		}
		return set.Checksum
	}
	first := checksum(`{"a":1,"b":2}`, "one")
	if first != checksum(`{"b": 2, "a": 1}`, "one") || first == checksum(`{"a":1,"b":3}`, "one") || first == checksum(`{"a":1,"b":2}`, "two") {
		t.Error("the checksum must depend on the values and on the Secret's UID, and on nothing else")
	}
}
