package newapp_test

import (
	"strings"
	"testing"

	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/trigger"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-project/slipway/internal/domain/newapp"
)

func TestEachSourceGivesItsObjects(t *testing.T) {
	tag := &corev1.ObjectReference{Kind: "ImageStreamTag", Namespace: "openshift", Name: "httpd:2"}
	for _, c := range []struct {
		app            newapp.App
		kinds, follows string
	}{
		{
			newapp.App{Git: &newapp.Git{URL: "https://git.test/web", WebhookSecret: "s"}, Port: 8080, Route: true},
			"ImageStream Secret BuildConfig Deployment Service Route", "web:latest",
		},
		{newapp.App{Binary: true, Builder: tag, Port: 8080}, "ImageStream BuildConfig Deployment Service", "web:latest"},
		{newapp.App{Image: "registry.test/web:1"}, "ImageStream Deployment", "web:latest"},
		{newapp.App{Image: "registry.test/web:1", Untracked: true}, "Deployment", ""},
		{newapp.App{Tag: tag}, "Deployment", "httpd:2"},
	} {
		c.app.Namespace, c.app.Name = "shop", "web"
		if err := c.app.Validate(); err != nil {
			t.Fatal(err)
		}

		var kinds []string
		follows := ""
		for _, obj := range c.app.Objects() {
			kinds = append(kinds, obj.GetObjectKind().GroupVersionKind().Kind)
			if _, _, triggers, _ := trigger.CalculateAnnotationTriggers(obj, ""); len(triggers) > 0 {
				follows = triggers[0].From.Name
				if _, _, err := trigger.ContainerForObjectFieldPath(obj.(*appsv1.Deployment), triggers[0].FieldPath); err != nil {
					t.Error(err)
				}
			}
		}
		if got := strings.Join(kinds, " "); got != c.kinds || follows != c.follows {
			t.Errorf("got %s following %q, want %s following %q", got, follows, c.kinds, c.follows)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	for want, app := range map[string]newapp.App{
		"cannot name an app":    {Name: "Web", Binary: true},
		"exactly one source":    {Name: "web", Binary: true, Image: "web"},
		"starts with https://":  {Name: "web", Git: &newapp.Git{URL: "/srv/web"}},
		"in a Secret":           {Name: "web", Git: &newapp.Git{URL: "https://token@git.test/web"}},
		"inside the repository": {Name: "web", Git: &newapp.Git{URL: "git@git.test:web", ContextDir: "../x"}},
		"name of an image":      {Name: "web", Image: "Not An Image"},
		"from 1 to 65535":       {Name: "web", Binary: true, Route: true},
	} {
		if err := app.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSuggestedNamesAreValid(t *testing.T) {
	for source, want := range map[string]string{
		"https://git.test/a/My_Shop.git/": "my-shop", "git@git.test:shop.git": "shop", "registry.test:5000/a/web:1": "web",
		"web@sha256:abc": "web", "/home/ann/2048": "app-2048", "/": "app", strings.Repeat("a", 49) + "-b": strings.Repeat("a", 49),
	} {
		if got := newapp.NameFor(source); got != want || newapp.ValidateName(got) != nil {
			t.Errorf("%s gives %q, want %q", source, got, want)
		}
	}
}

func TestFilesPickTheBuilder(t *testing.T) {
	stream := func(name, supports string, tags ...string) imagev1.ImageStream {
		s := imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Name: name}}
		for _, tag := range tags {
			s.Spec.Tags = append(s.Spec.Tags, imagev1.TagReference{Name: tag, Annotations: map[string]string{"tags": "builder,x", "supports": supports}})
		}
		return s
	}
	present := stream("small", "python", "1")
	present.Status.Tags = []imagev1.NamedTagEventList{{Tag: "1", Items: []imagev1.TagEvent{{Image: "sha256:1"}}}}
	builders := newapp.Builders([]imagev1.ImageStream{stream("nodejs", "", "20", "latest"), stream("python", "", "3"), present})

	for files, want := range map[string]string{
		"package.json Dockerfile": "Dockerfile", "index.html package.json": "nodejs:latest", "app.py": "small:1",
		"web.csproj": "calls for a dotnet builder", "README": "no Dockerfile, and no file",
	} {
		got := "Dockerfile"
		switch builder, err := newapp.Pick(strings.Fields(files), builders); {
		case err != nil:
			got = err.Error()
		case builder != nil:
			got = builder.From.Name
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", files, got, want)
		}
	}
}

func TestAnImageTellsItsPort(t *testing.T) {
	for exposed, want := range map[string]int32{`"80/tcp": {}, "8080/tcp": {}`: 8080, `"53/udp": {}, "9000/tcp": {}, "3000": {}`: 3000, ``: 0} {
		image := &imagev1.Image{}
		image.DockerImageMetadata.Raw = []byte(`{"Config": {"ExposedPorts": {` + exposed + `}}}`)
		if got := newapp.PortOf(image); got != want {
			t.Errorf("%s: got %d, want %d", exposed, got, want)
		}
	}
}
