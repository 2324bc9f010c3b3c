package templates

import "testing"

const legacy = "apiVersion: authorization.openshift.io/v1\n"

func TestLegacyRolesAreViewsOfRBAC(t *testing.T) {
	p := newProject(t)
	role := legacy + "kind: Role\nmetadata: {name: reader}\nrules: [{verbs: [get], resources: [secrets, deploymentconfigs]}]"
	binding := legacy + "kind: RoleBinding\nmetadata: {name: readers}\nroleRef: {name: reader, namespace: " + p.Name + "}\n"
	p.refuses(role, "create -f - --as=ed", "Forbidden")
	p.shows(role, "create -f - --as=ada --dry-run=server")
	p.refuses("", "get role reader", "NotFound")
	p.shows(role, "apply -f - --as=ada --server-side")
	p.shows(binding+"subjects: [{kind: User, name: una}]", "apply -f - --as=ada")
	p.comesToShow("auth can-i get dc --as=una", "yes")

	// Either list of people may be the one that is edited.
	p.shows(binding+"subjects: [{kind: SystemGroup, name: staff}]", "apply -f - --as=ada")
	p.shows("", "get rolebinding readers -o jsonpath={.apiVersion}:{.roleRef.kind}:{.subjects[*].name}.", "rbac.authorization.k8s.io/v1:Role:staff.")
	p.shows("", `patch rolebindings.authorization.openshift.io readers --as=ada -p {"userNames":["vic"]}`)
	p.shows("", "get rolebindings.authorization.openshift.io --as=ada", "readers reader vic staff")

	p.refuses(legacy+"kind: Role\nmetadata: {name: more}\nrules: [{verbs: [get], resources: [nodes]}]", "create -f - --as=ada", "not currently held")
	p.shows("", "delete rolebindings.authorization.openshift.io readers --as=ada")
	p.refuses("", "get rolebinding readers", "NotFound")
	p.OC("delete", "namespace", p.Name)
}

func TestLegacyClusterRoles(t *testing.T) {
	p := newProject(t)
	both := legacy + "kind: ClusterRole\nmetadata: {name: " + p.Name + "}\nrules: [{verbs: [list], resources: [nodes], nonResourceURLs: [/x]}]\n---\n" +
		legacy + "kind: ClusterRoleBinding\nmetadata: {name: " + p.Name + "}\nroleRef: {name: " + p.Name + "}\nuserNames: [nod]"
	p.refuses(both, "create -f - --as=ada", "Forbidden")
	p.shows(both, "create -f -")
	p.comesToShow("auth can-i list nodes --as=nod", "yes")
	p.shows(both, "delete -f -")
}

func TestAccessReviews(t *testing.T) {
	p := newProject(t)
	review := func(fields string) string {
		return `{"apiVersion":"authorization.openshift.io/v1","kind":"SubjectAccessReview","namespace":"` + p.Name + `",` + fields + "}"
	}
	const ask = "create --raw /apis/authorization.openshift.io/v1/subjectaccessreviews -f - "
	p.shows(review(`"verb":"create","resource":"projectrequests"`), ask+"--as=new --as-group=system:authenticated:oauth", `"allowed":true`)
	p.shows(review(`"verb":"create","resource":"projectrequests"`), ask+"--as=new", `"allowed":false`)
	p.shows(review(`"verb":"get","resource":"pods/log","user":"ed"`), ask+"--as=ada", `"allowed":true`)
	p.refuses(review(`"verb":"get","resource":"pods","user":"ada"`), ask+"--as=ed", "Forbidden")

	// An account without projects makes oc ask whether it may request one.
	p.shows("", "login --token="+p.OC("create", "token", "default"), "You don't have any projects")
}
