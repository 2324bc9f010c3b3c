package install_test

// onlyProjectsAreConstrained compares the project of the main job with a namespace that is none.
func (l *life) onlyProjectsAreConstrained() {
	admitted := func(namespace, want string) {
		l.Helper()
		l.prints(want, "run", "probe", "--image=localhost/none", "-n", namespace, "--dry-run=server",
			"--as=system:serviceaccount:kube-system:replicaset-controller", "-o", `jsonpath={.metadata.annotations.openshift\.io/scc} {..runAsNonRoot}`)
	}
	admitted(l.project.Name, "restricted-v2 true")
	l.prints("baseline", "get", "namespace", l.project.Name, "-o", `jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`)

	plain := l.cluster.Namespace(l.T)
	admitted(plain, "")
	l.prints(`{"kubernetes.io/metadata.name":"`+plain+`"}`, "get", "namespace", plain, "-o", "jsonpath={.metadata.labels}{.metadata.annotations}")
	l.prints("default kube-root-ca.crt", "get", "serviceaccounts,rolebindings,configmaps", "-n", plain, "-o", "jsonpath={.items[*].metadata.name}")
}
