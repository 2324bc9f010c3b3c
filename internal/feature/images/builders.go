package images

import (
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// builderRegistry serves Red Hat's Universal Base Images to anyone, with no account.
const builderRegistry = "registry.access.redhat.com/"

// A publicBuilder is an S2I builder that the shared project offers.
type publicBuilder struct {
	title string
	// supports are the words by which `oc new-app` looks for a builder, once it has looked at the source.
	supports string
	// versions are the tags and their repositories. The tag "latest" follows the first.
	versions [][2]string
}

// builders are by the names of their streams. Names and tags are OpenShift's, so its templates find them.
var builders = map[string]publicBuilder{
	"golang": {"Go", "golang", [][2]string{{"ubi9", "ubi9/go-toolset"}}},
	"httpd":  {"Apache HTTP Server", "httpd", [][2]string{{"2.4-ubi9", "ubi9/httpd-24"}, {"2.4-ubi8", "ubi8/httpd-24"}}},
	"java":   {"OpenJDK", "java,jee", [][2]string{{"openjdk-21-ubi9", "ubi9/openjdk-21"}, {"openjdk-17-ubi8", "ubi8/openjdk-17"}}},
	"nginx":  {"nginx", "nginx", [][2]string{{"1.26-ubi9", "ubi9/nginx-126"}, {"1.24-ubi9", "ubi9/nginx-124"}}},
	"nodejs": {"Node.js", "nodejs", [][2]string{{"22-ubi9", "ubi9/nodejs-22"}, {"20-ubi9", "ubi9/nodejs-20"}, {"20-ubi8", "ubi8/nodejs-20"}}},
	"php":    {"PHP", "php", [][2]string{{"8.3-ubi9", "ubi9/php-83"}, {"8.2-ubi9", "ubi9/php-82"}}},
	"python": {"Python", "python", [][2]string{{"3.12-ubi9", "ubi9/python-312"}, {"3.11-ubi9", "ubi9/python-311"}, {"3.9-ubi8", "ubi8/python-39"}}},
	"ruby":   {"Ruby", "ruby", [][2]string{{"3.3-ubi9", "ubi9/ruby-33"}, {"3.3-ubi8", "ubi8/ruby-33"}}},
}

// stream returns the builder's stream, whose images come through the integrated registry.
func (b publicBuilder) stream(name string) *imagev1.ImageStream {
	stream := &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{
		Namespace: imagestream.SharedProject, Name: name,
		Annotations: map[string]string{imagestream.OnDemandAnnotation: "true", "openshift.io/display-name": b.title},
	}}
	add := func(tag, kind, from string) {
		stream.Spec.Tags = append(stream.Spec.Tags, imagev1.TagReference{
			Name: tag, From: &corev1.ObjectReference{Kind: kind, Name: from},
			Annotations:     map[string]string{"tags": "builder," + name, "description": "Builds and runs applications with " + b.title + "."},
			ReferencePolicy: imagev1.TagReferencePolicy{Type: imagev1.LocalTagReferencePolicy},
		})
	}

	for _, version := range b.versions {
		add(version[0], imagestream.KindDockerImage, builderRegistry+version[1]+":latest")
	}
	add(imagev1.DefaultImageTag, imagestream.KindTag, b.versions[0][0])

	// On one tag only, or oc would ask the user to choose.
	stream.Spec.Tags[0].Annotations["supports"] = b.supports
	return stream
}
