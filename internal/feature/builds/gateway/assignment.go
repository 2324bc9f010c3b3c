package gateway

import (
	"context"
	"net/url"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
	"github.com/slipway-project/slipway/internal/domain/imagestream"
	"github.com/slipway-project/slipway/internal/feature/builds/buildspec"
	"github.com/slipway-project/slipway/internal/kube/authz"
)

// assign turns a build into what its gate needs, with the Secrets and ConfigMaps that it names as they are now.
func (g *Gateway) assign(ctx context.Context, build *buildv1.Build) (*buildjob.Assignment, error) {
	spec, shared := &build.Spec, buildspec.SharedOf(build.Spec.Strategy)
	a := &buildjob.Assignment{Integrated: []string{imagestream.Registry, imagestream.LegacyRegistry}, Job: buildjob.Job{
		Name: build.Name, Namespace: build.Namespace, From: buildspec.From(build), Output: buildspec.Output(build),
		Source:     sourceOf(spec),
		PostCommit: buildjob.Hook{Script: spec.PostCommit.Script, Command: spec.PostCommit.Command, Args: spec.PostCommit.Args},
	}}
	for _, label := range spec.Output.ImageLabels {
		a.Job.Labels = append(a.Job.Labels, buildjob.Var(label))
	}
	for _, volume := range shared.Volumes {
		for _, mount := range volume.Mounts {
			a.Job.Volumes = append(a.Job.Volumes, mount.DestinationPath)
		}
	}

	// Each of these is left out after the first error.
	in := &inputs{ctx: ctx, live: g.Client, build: build}
	a.Job.Env = in.vars(shared.Env)
	a.Job.Source.Files = in.files()
	a.PullLogins, a.PushLogins = in.logins()
	if spec.Source.Git != nil {
		a.Git = gitOf(spec, a.Job.Env)
		a.Git.Secret = in.secret(spec.Source.SourceSecret, buildjob.FetchSourceFailed).Data
	}
	if docker := spec.Strategy.DockerStrategy; docker != nil {
		a.Job.Docker = &buildjob.Docker{
			DockerfilePath: docker.DockerfilePath, Args: in.vars(docker.BuildArgs), NoCache: docker.NoCache,
			OneLayer: ptr.Deref(docker.ImageOptimizationPolicy, buildv1.ImageOptimizationNone) != buildv1.ImageOptimizationNone,
		}
	}
	if in.err != nil {
		return nil, in.err
	}

	var err error
	if s2i := spec.Strategy.SourceStrategy; s2i != nil {
		a.Job.S2I = &buildjob.S2I{Scripts: s2i.Scripts, Incremental: ptr.Deref(s2i.Incremental, false)}
		if a.Job.S2I.AllowRoot, err = g.mayRunAsRoot(ctx, build); err != nil {
			return nil, err
		}
	}
	a.Registries, err = g.Registries(ctx)
	return a, err
}

func (g *Gateway) mayRunAsRoot(ctx context.Context, build *buildv1.Build) (bool, error) {
	account := authz.ServiceAccount(build.Namespace, build.Spec.ServiceAccount)
	for _, constraint := range []string{"anyuid", "privileged"} {
		use := authz.Act{Verb: "use", Namespace: build.Namespace, Group: "security.openshift.io", Resource: "securitycontextconstraints", Name: constraint}
		if allowed, err := authz.Allowed(ctx, g.Authorizer, account, use); allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

func sourceOf(spec *buildv1.BuildSpec) buildjob.Source {
	source := buildjob.Source{Dockerfile: spec.Source.Dockerfile, ContextDir: spec.Source.ContextDir}
	if git := spec.Source.Git; git != nil {
		source.Repository, source.Ref = withoutPassword(git.URI), git.Ref
	}
	if binary := spec.Source.Binary; binary != nil {
		source.Upload, source.AsFile = true, binary.AsFile
	}
	if spec.Revision != nil && spec.Revision.Git != nil {
		git := spec.Revision.Git
		source.Revision = buildjob.Revision{Commit: git.Commit, Message: git.Message, Author: buildjob.Person(git.Author), Committer: buildjob.Person(git.Committer)}
	}

	for _, image := range spec.Source.Images {
		input := buildjob.ImageInput{Name: image.From.Name, As: image.As}
		for _, path := range image.Paths {
			input.Paths = append(input.Paths, buildjob.PathInput{Source: path.SourcePath, Dir: path.DestinationDir})
		}
		source.Images = append(source.Images, input)
	}
	return source
}

// withoutPassword drops the user too from an http address, since a token often stands in its place.
func withoutPassword(uri string) string {
	address, err := url.Parse(uri)
	if err != nil || address.User == nil {
		return uri
	}

	if address.User = url.User(address.User.Username()); strings.HasPrefix(address.Scheme, "http") {
		address.User = nil
	}
	return address.String()
}

func gitOf(spec *buildv1.BuildSpec, env []buildjob.Var) *buildjob.Git {
	from := spec.Source.Git
	git := &buildjob.Git{
		URI: from.URI, Ref: from.Ref,
		HTTPProxy: ptr.Deref(from.HTTPProxy, ""), HTTPSProxy: ptr.Deref(from.HTTPSProxy, ""), NoProxy: ptr.Deref(from.NoProxy, ""),
		SkipTLSVerify: slices.ContainsFunc(env, func(v buildjob.Var) bool {
			return v.Name == "GIT_SSL_NO_VERIFY" && (v.Value == "1" || strings.EqualFold(v.Value, "true"))
		}),
	}
	if spec.Revision != nil && spec.Revision.Git != nil {
		git.Commit = spec.Revision.Git.Commit
	}
	return git
}
