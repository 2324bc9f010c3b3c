package apiserverconfig

import (
	"encoding/json"
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// Audit says whose requests are logged, and how much of them.
type Audit struct {
	Profile     configv1.AuditProfileType `json:"profile,omitempty"`
	CustomRules []AuditRule               `json:"customRules,omitempty"`
}

// AuditRule gives a group of users a profile of its own.
type AuditRule struct {
	Group   string                    `json:"group"`
	Profile configv1.AuditProfileType `json:"profile"`
}

// confidential are the resources whose bodies may hold credentials, and are never logged.
var confidential = []auditv1.GroupResources{
	{Resources: []string{"secrets", "serviceaccounts/token"}},
	{Group: "authentication.k8s.io"},
	{Group: "oauth.openshift.io"},
	{Group: "user.openshift.io"},
	{Group: "route.openshift.io"},
	{Group: "template.openshift.io"},
	{Group: "records.slipway.internal"},
}

func (a Audit) rules() []AuditRule {
	return append(slices.Clone(a.CustomRules), AuditRule{Profile: a.Profile})
}

func (a Audit) enabled() bool {
	return slices.ContainsFunc(a.rules(), func(r AuditRule) bool { return r.Profile != "" && r.Profile != configv1.NoneAuditProfileType })
}

// Policy returns the content of kube-apiserver's audit policy file, or nil if nothing is audited.
func (a Audit) Policy() ([]byte, error) {
	if !a.enabled() {
		return nil, nil
	}
	policy := auditv1.Policy{
		TypeMeta:          metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
		OmitStages:        []auditv1.Stage{auditv1.StageRequestReceived},
		OmitManagedFields: true,
		Rules: []auditv1.PolicyRule{
			{Level: auditv1.LevelNone, Resources: []auditv1.GroupResources{{Resources: []string{"events"}}, {Group: "events.k8s.io"}}},
			{Level: auditv1.LevelNone, NonResourceURLs: []string{"/healthz*", "/livez*", "/readyz*"}},
		},
	}
	for _, custom := range a.rules() {
		rules, err := profileRules(custom.Profile)
		if err != nil {
			return nil, err
		}
		for _, rule := range rules {
			if custom.Group != "" {
				rule.UserGroups = []string{custom.Group}
			}
			policy.Rules = append(policy.Rules, rule)
		}
	}
	return json.Marshal(policy)
}

func profileRules(profile configv1.AuditProfileType) ([]auditv1.PolicyRule, error) {
	metadata := auditv1.PolicyRule{Level: auditv1.LevelMetadata}
	withoutBodies := auditv1.PolicyRule{Level: auditv1.LevelMetadata, Resources: confidential}
	switch profile {
	case "", configv1.NoneAuditProfileType:
		return []auditv1.PolicyRule{{Level: auditv1.LevelNone}}, nil
	case configv1.DefaultAuditProfileType:
		return []auditv1.PolicyRule{metadata}, nil
	case configv1.WriteRequestBodiesAuditProfileType:
		writes := auditv1.PolicyRule{Level: auditv1.LevelRequestResponse, Verbs: []string{"create", "update", "patch", "delete", "deletecollection"}}
		return []auditv1.PolicyRule{withoutBodies, writes, metadata}, nil
	case configv1.AllRequestBodiesAuditProfileType:
		return []auditv1.PolicyRule{withoutBodies, {Level: auditv1.LevelRequestResponse}}, nil
	}
	return nil, fmt.Errorf("there is no audit profile %q; use None, Default, WriteRequestBodies or AllRequestBodies", profile)
}
