package buildspec

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

const maxDockerfile = 60_000

var (
	// scpLike is git's short form of an ssh address.
	scpLike = regexp.MustCompile(`^([^@/\s]+@)?[^:/\s]+:[^\s]+$`)
	// reserved are the folders at which no volume can be mounted.
	reserved = []string{buildjob.Dir, "/proc", "/sys", "/dev"}

	layerPolicies = []buildv1.ImageOptimizationPolicy{
		buildv1.ImageOptimizationNone, buildv1.ImageOptimizationSkipLayers, buildv1.ImageOptimizationSkipLayersAndWarn,
	}
)

// within checks that a path stays beneath the folder that it is relative to.
func (p *problems) within(at *field.Path, name string) {
	if clean := path.Clean(name); clean == ".." || strings.HasPrefix(clean, "../") {
		p.invalid(at, name, "must not lead out of the source")
	}
}

func (p *problems) relative(at *field.Path, name string) {
	if p.within(at, name); path.IsAbs(name) {
		p.invalid(at, name, "must be a relative path")
	}
}

func (p *problems) source(at *field.Path, spec *buildv1.CommonSpec) {
	source := spec.Source
	p.within(at.Child("contextDir"), source.ContextDir)
	p.secret(at.Child("sourceSecret"), source.SourceSecret)

	if source.Git != nil {
		p.git(at.Child("git"), source.Git)
	}
	if binary := source.Binary; binary != nil {
		if source.Git != nil {
			p.invalid(at.Child("binary"), "", "cannot be given together with git")
		}
		if name := binary.AsFile; name == "." || name == ".." || strings.ContainsAny(name, `/\`) {
			p.invalid(at.Child("binary", "asFile"), name, "must be the name of a file, with no folder")
		}
	}
	if source.Dockerfile != nil && len(*source.Dockerfile) > maxDockerfile {
		p.add(field.TooLong(at.Child("dockerfile"), "", maxDockerfile))
	}

	for i, image := range source.Images {
		p.imageSource(at.Child("images").Index(i), image)
	}

	// S2I puts files into the image, and Docker into the context.
	destination := p.within
	if spec.Strategy.DockerStrategy != nil {
		destination = p.relative
	}
	for i, input := range source.Secrets {
		p.name(at.Child("secrets").Index(i).Child("secret", "name"), input.Secret.Name)
		destination(at.Child("secrets").Index(i).Child("destinationDir"), input.DestinationDir)
	}
	for i, input := range source.ConfigMaps {
		p.name(at.Child("configMaps").Index(i).Child("configMap", "name"), input.ConfigMap.Name)
		destination(at.Child("configMaps").Index(i).Child("destinationDir"), input.DestinationDir)
	}
}

func (p *problems) git(at *field.Path, git *buildv1.GitBuildSource) {
	switch {
	case git.URI == "": // Published templates leave it blank. Such a config can still build an upload.
	case strings.Contains(git.URI, "://"):
		p.url(at.Child("uri"), git.URI, "https", "http", "ssh", "git")
	case !scpLike.MatchString(git.URI):
		p.invalid(at.Child("uri"), git.URI, "must be an https, http, ssh or git address; to build a local folder, use: oc start-build --from-dir")
	}

	if proxy := git.HTTPProxy; proxy != nil && *proxy != "" {
		p.url(at.Child("httpProxy"), *proxy, "http", "https")
	}
	if proxy := git.HTTPSProxy; proxy != nil && *proxy != "" {
		p.url(at.Child("httpsProxy"), *proxy, "http", "https")
	}
}

func (p *problems) url(at *field.Path, address string, schemes ...string) {
	if parsed, err := url.Parse(address); err != nil || !slices.Contains(schemes, parsed.Scheme) {
		p.invalid(at, address, "must be an address that starts with "+strings.Join(schemes, ":// or ")+"://")
	}
}

func (p *problems) imageSource(at *field.Path, image buildv1.ImageSource) {
	p.image(at.Child("from"), image.From, inputKinds...)
	p.secret(at.Child("pullSecret"), image.PullSecret)
	if len(image.Paths) == 0 && len(image.As) == 0 {
		p.add(field.Required(at.Child("paths"), "an image input needs paths or as"))
	}

	for i, copied := range image.Paths {
		if !path.IsAbs(copied.SourcePath) {
			p.invalid(at.Child("paths").Index(i).Child("sourcePath"), copied.SourcePath, "must be an absolute path")
		}
		p.relative(at.Child("paths").Index(i).Child("destinationDir"), copied.DestinationDir)
	}
}

func (p *problems) strategy(at *field.Path, strategy buildv1.BuildStrategy) {
	docker, source := strategy.DockerStrategy, strategy.SourceStrategy
	switch {
	case strategy.CustomStrategy != nil || strategy.Type == buildv1.CustomBuildStrategyType:
		p.add(field.Forbidden(at, "the Custom strategy is not supported; use the Docker or the Source strategy, or run the builder as a Job"))
		return
	case strategy.JenkinsPipelineStrategy != nil || strategy.Type == buildv1.JenkinsPipelineBuildStrategyType:
		p.add(field.Forbidden(at, "the JenkinsPipeline strategy is not supported; have the pipeline start a Docker or Source build"))
		return
	case (docker == nil) == (source == nil):
		p.invalid(at, strategy.Type, "must have exactly one of dockerStrategy and sourceStrategy")
		return
	case docker != nil:
		at = at.Child("dockerStrategy")
		p.docker(at, docker)
	default:
		at = at.Child("sourceStrategy")
		if p.image(at.Child("from"), source.From, inputKinds...); source.Scripts != "" {
			p.url(at.Child("scripts"), source.Scripts, "https", "http", "image", "file")
		}
	}

	shared := SharedOf(strategy)
	p.secret(at.Child("pullSecret"), shared.PullSecret)
	p.vars(at.Child("env"), shared.Env)
	p.volumes(at.Child("volumes"), shared.Volumes)
}

func (p *problems) docker(at *field.Path, docker *buildv1.DockerBuildStrategy) {
	if docker.From != nil {
		p.image(at.Child("from"), *docker.From, inputKinds...)
	}
	if policy := docker.ImageOptimizationPolicy; policy != nil && !slices.Contains(layerPolicies, *policy) {
		p.add(field.NotSupported(at.Child("imageOptimizationPolicy"), *policy, layerPolicies))
	}
	p.relative(at.Child("dockerfilePath"), docker.DockerfilePath)
	p.vars(at.Child("buildArgs"), docker.BuildArgs)
}

func (p *problems) vars(at *field.Path, vars []corev1.EnvVar) {
	for i, v := range vars {
		p.invalid(at.Index(i).Child("name"), v.Name, validation.IsRelaxedEnvVarName(v.Name)...)

		switch from, at := v.ValueFrom, at.Index(i).Child("valueFrom"); {
		case from == nil:
		case v.Value != "":
			p.invalid(at, "", "cannot be given together with a value")
		case from.ResourceFieldRef != nil || from.SecretKeyRef == nil && from.ConfigMapKeyRef == nil && from.FieldRef == nil:
			p.invalid(at, "", "must be a secretKeyRef, a configMapKeyRef or a fieldRef")
		}
	}
}

func (p *problems) volumes(at *field.Path, volumes []buildv1.BuildVolume) {
	var names, mounted []string
	for i, volume := range volumes {
		at := at.Index(i)
		if p.invalid(at.Child("name"), volume.Name, validation.IsDNS1123Label(volume.Name)...); slices.Contains(names, volume.Name) {
			p.add(field.Duplicate(at.Child("name"), volume.Name))
		}
		names = append(names, volume.Name)

		if kind, count := volumeType(volume.Source); count != 1 || kind != volume.Source.Type {
			p.invalid(at.Child("source"), volume.Source.Type, "must have exactly one of secret, configMap and csi, and a type that matches it")
		}
		if len(volume.Mounts) == 0 {
			p.add(field.Required(at.Child("mounts"), ""))
		}

		for j, mount := range volume.Mounts {
			at, dir := at.Child("mounts").Index(j).Child("destinationPath"), path.Clean(mount.DestinationPath)
			switch {
			case !path.IsAbs(dir) || strings.Contains(dir, ":"):
				p.invalid(at, mount.DestinationPath, "must be an absolute path with no colon")
			case dir == "/" || slices.ContainsFunc(reserved, func(r string) bool { return strings.HasPrefix(dir+"/", r+"/") }):
				p.invalid(at, mount.DestinationPath, "must not be /, or within "+strings.Join(reserved, ", "))
			case slices.Contains(mounted, dir):
				p.add(field.Duplicate(at, mount.DestinationPath))
			}
			mounted = append(mounted, dir)
		}
	}
}
