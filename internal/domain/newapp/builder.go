package newapp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/openshift/api/image/docker10"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/openshift/library-go/pkg/image/imageutil"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// A Builder is a tag whose image builds source code by S2I.
type Builder struct {
	// From is the ImageStreamTag, with its namespace.
	From corev1.ObjectReference
	// Title is for people.
	Title string
	// Languages are the stream's name and the words of the tag's "supports" annotation.
	Languages []string
	// Present is true if the tag has its image already. Any other is imported at first use.
	Present bool
}

// Builders returns the tags that call themselves builders and are not hidden, in the order of the streams.
// A stream's "latest" comes before its other tags.
func Builders(streams []imagev1.ImageStream) []Builder {
	var builders []Builder
	for i := range streams {
		stream, first := &streams[i], len(builders)
		for _, tag := range stream.Spec.Tags {
			if kinds := words(tag.Annotations["tags"]); !slices.Contains(kinds, "builder") || slices.Contains(kinds, "hidden") {
				continue
			}

			name := stream.Name + ":" + tag.Name
			builder := Builder{
				From:      corev1.ObjectReference{Kind: imagestream.KindTag, Namespace: stream.Namespace, Name: name},
				Title:     cmp.Or(tag.Annotations["openshift.io/display-name"], name),
				Languages: append(words(tag.Annotations["supports"]), stream.Name),
				Present:   imageutil.LatestTaggedImage(stream, tag.Name) != nil,
			}
			if tag.Name == "latest" {
				builders = slices.Insert(builders, first, builder)
			} else {
				builders = append(builders, builder)
			}
		}
	}
	return builders
}

func words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// languages are tried in order. Each has the words by which builders know it, and the files that give it away.
var languages = []struct{ words, files []string }{
	{[]string{"ruby"}, []string{"Gemfile", "Rakefile", "config.ru"}},
	{[]string{"java", "jee"}, []string{"pom.xml"}},
	{[]string{"nodejs"}, []string{"package.json", "app.json"}},
	{[]string{"php"}, []string{"index.php", "composer.json"}},
	{[]string{"python"}, []string{"requirements.txt", "setup.py", "pyproject.toml", "app.py"}},
	{[]string{"perl"}, []string{"index.pl", "cpanfile"}},
	{[]string{"scala"}, []string{"build.sbt"}},
	{[]string{"dotnet"}, []string{"*.csproj"}},
	{[]string{"golang"}, []string{"main.go", "go.mod"}},
	{[]string{"rust"}, []string{"Cargo.toml"}},
	{[]string{"nginx"}, []string{"nginx.conf"}},
	{[]string{"httpd", "nginx"}, []string{"index.html"}},
}

// Pick chooses how to build a source from the names of the files in its top folder. A nil builder means the
// source's own Dockerfile. Among a language's builders it takes the first that is present, or else the first.
func Pick(files []string, builders []Builder) (*Builder, error) {
	if slices.Contains(files, "Dockerfile") {
		return nil, nil
	}

	for _, language := range languages {
		file, found := firstMatch(files, language.files)
		if !found {
			continue
		}

		fitting := slices.DeleteFunc(slices.Clone(builders), func(b Builder) bool {
			return !slices.ContainsFunc(language.words, func(word string) bool { return slices.Contains(b.Languages, word) })
		})
		if len(fitting) == 0 {
			return nil, fmt.Errorf("%s calls for a %s builder, and neither this project nor %s has one; name a builder, or add a Dockerfile",
				file, language.words[0], imagestream.SharedProject)
		}
		return &fitting[max(0, slices.IndexFunc(fitting, func(b Builder) bool { return b.Present }))], nil
	}
	return nil, errors.New("the source has no Dockerfile, and no file that tells its language, such as package.json or requirements.txt; name a builder, or add a Dockerfile")
}

func firstMatch(files, patterns []string) (string, bool) {
	for _, pattern := range patterns {
		for _, file := range files {
			if matches, _ := path.Match(pattern, file); matches {
				return file, true
			}
		}
	}
	return "", false
}

// PortOf returns the TCP port that an image exposes: DefaultPort if it is among them, else the lowest, or 0 if there is none.
func PortOf(image *imagev1.Image) int32 {
	var metadata docker10.DockerImage
	if json.Unmarshal(image.DockerImageMetadata.Raw, &metadata) != nil || metadata.Config == nil {
		return 0
	}

	var ports []int32
	for exposed := range metadata.Config.ExposedPorts {
		if port, err := strconv.ParseUint(strings.TrimSuffix(exposed, "/tcp"), 10, 16); err == nil {
			ports = append(ports, int32(port))
		}
	}
	switch {
	case len(ports) == 0:
		return 0
	case slices.Contains(ports, DefaultPort):
		return DefaultPort
	}
	return slices.Min(ports)
}
