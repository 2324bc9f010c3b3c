package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

const labelPrefix = "io.openshift.build."

func getVar(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// setVars sets variables to their literal values. One that exists keeps its place.
func setVars(config *v1.Config, vars []buildjob.Var) {
	for _, v := range vars {
		entry := v.Name + "=" + v.Value
		if i := slices.IndexFunc(config.Env, func(e string) bool { return strings.HasPrefix(e, v.Name+"=") }); i >= 0 {
			config.Env[i] = entry
		} else {
			config.Env = append(config.Env, entry)
		}
	}
}

// identity returns the variables that say which build made an image.
func (b *build) identity() []buildjob.Var {
	source := b.job.Source
	return slices.DeleteFunc([]buildjob.Var{
		{Name: "OPENSHIFT_BUILD_NAME", Value: b.job.Name},
		{Name: "OPENSHIFT_BUILD_NAMESPACE", Value: b.job.Namespace},
		{Name: "OPENSHIFT_BUILD_SOURCE", Value: source.Repository},
		{Name: "OPENSHIFT_BUILD_REFERENCE", Value: source.Ref},
		{Name: "OPENSHIFT_BUILD_COMMIT", Value: source.Revision.Commit},
	}, func(v buildjob.Var) bool { return v.Value == "" })
}

// describe says in a finished image where it came from. A Dockerfile's steps never see this, or none could be cached.
func (b *build) describe(image *buildjob.Image) {
	config, source := &image.Config.Config, b.job.Source
	image.Config.Created = v1.Time{Time: time.Now().UTC()}

	labels := map[string]string{
		"commit.id": source.Revision.Commit, "commit.ref": source.Ref, "commit.date": source.Revision.Date, "commit.message": source.Revision.Message,
		"commit.author": "", "source-location": source.Repository, "source-context-dir": source.ContextDir,
	}
	if author := source.Revision.Author; author.Name != "" {
		labels["commit.author"] = fmt.Sprintf("%s <%s>", author.Name, author.Email)
	}
	if b.job.Docker != nil {
		labels["name"], labels["namespace"] = b.job.Name, b.job.Namespace
		setVars(config, b.identity())
	} else {
		labels["image"] = b.job.From
	}

	if config.Labels == nil {
		config.Labels = map[string]string{}
	}
	for name, value := range labels {
		if value == "" {
			delete(config.Labels, labelPrefix+name) // It would describe the base image's source.
		} else {
			config.Labels[labelPrefix+name] = value
		}
	}
	for _, label := range b.job.Labels {
		config.Labels[label.Name] = label.Value
	}
}

// record adds a step to an image's history, and its layer unless that is empty.
func record(image *buildjob.Image, step string, layer buildjob.Layer) {
	entry := v1.History{Created: v1.Time{Time: time.Now().UTC()}, CreatedBy: step, EmptyLayer: layer.Size == 0}
	image.Config.History = append(image.Config.History, entry)
	if !entry.EmptyLayer {
		image.Layers = append(image.Layers, layer)
	}
}
