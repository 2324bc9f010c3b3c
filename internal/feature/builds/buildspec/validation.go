package buildspec

import (
	"math"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/openshift/library-go/pkg/build/buildutil"
	"github.com/openshift/library-go/pkg/image/reference"
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/slipway-project/slipway/internal/domain/imagestream"
)

// maxConfigName leaves room for a build's number.
const maxConfigName = 240

var (
	specPath    = field.NewPath("spec")
	runPolicies = []buildv1.BuildRunPolicy{buildv1.BuildRunPolicySerial, buildv1.BuildRunPolicySerialLatestOnly, buildv1.BuildRunPolicyParallel}
	inputKinds  = []string{imagestream.KindTag, imagestream.KindImage, imagestream.KindDockerImage}
)

// problems collects errors.
type problems struct{ field.ErrorList }

func (p *problems) add(errs ...*field.Error) { p.ErrorList = append(p.ErrorList, errs...) }

// invalid adds an error for each message.
func (p *problems) invalid(path *field.Path, value any, messages ...string) {
	for _, message := range messages {
		p.add(field.Invalid(path, value, message))
	}
}

func (p *problems) name(path *field.Path, name string) {
	p.invalid(path, name, validation.IsDNS1123Subdomain(name)...)
}

func (p *problems) secret(path *field.Path, ref *corev1.LocalObjectReference) {
	if ref != nil {
		p.name(path.Child("name"), ref.Name)
	}
}

// ValidateConfig checks a config that has its defaults.
func ValidateConfig(config *buildv1.BuildConfig) field.ErrorList {
	var p problems
	if p.name(field.NewPath("metadata", "name"), config.Name); len(config.Name) > maxConfigName {
		p.add(field.TooLong(field.NewPath("metadata", "name"), config.Name, maxConfigName))
	}
	if !slices.Contains(runPolicies, config.Spec.RunPolicy) {
		p.add(field.NotSupported(specPath.Child("runPolicy"), config.Spec.RunPolicy, runPolicies))
	}
	if limit := config.Spec.SuccessfulBuildsHistoryLimit; limit != nil && *limit < 0 {
		p.invalid(specPath.Child("successfulBuildsHistoryLimit"), *limit, "must not be negative")
	}
	if limit := config.Spec.FailedBuildsHistoryLimit; limit != nil && *limit < 0 {
		p.invalid(specPath.Child("failedBuildsHistoryLimit"), *limit, "must not be negative")
	}
	if version := config.Status.LastVersion; version < 0 || version > math.MaxInt32 {
		p.invalid(field.NewPath("status", "lastVersion"), version, validation.InclusiveRangeError(0, math.MaxInt32))
	}

	p.triggers(config)
	p.common(&config.Spec.CommonSpec)
	return p.ErrorList
}

// ValidateBuild checks a new build that has its defaults.
func ValidateBuild(build *buildv1.Build) field.ErrorList {
	var p problems
	p.name(field.NewPath("metadata", "name"), build.Name)

	// oc turns an error on this very field into its hint about --from-dir.
	source := build.Spec.Source
	none := source.Git == nil && source.Binary == nil && source.Dockerfile == nil && len(source.Images) == 0
	if !Finished(build) && (none || source.Binary != nil && build.Annotations[UploadAnnotation] == "") {
		p.invalid(specPath.Child("source"), "", "must provide a value for at least one source input (git, binary, dockerfile, images); "+
			"a binary build takes its input from: oc start-build --from-dir")
	}

	if source.Git != nil && source.Git.URI == "" {
		p.add(field.Required(specPath.Child("source", "git", "uri"), ""))
	}

	p.common(&build.Spec.CommonSpec)
	return p.ErrorList
}

func (p *problems) triggers(config *buildv1.BuildConfig) {
	var followed []imagestream.Tag
	for i, trigger := range config.Spec.Triggers {
		path := specPath.Child("triggers").Index(i)
		switch trigger.Type {
		case buildv1.ConfigChangeBuildTriggerType:
		case buildv1.ImageChangeBuildTriggerType:
			from, path := trigger.ImageChange.From, path.Child("imageChange", "from")
			if from != nil {
				p.image(path, *from, imagestream.KindTag)
			} else if from = buildutil.GetInputReference(config.Spec.Strategy); from == nil {
				continue
			}

			tag := imagestream.TagOf(config.Namespace, *from)
			if slices.Contains(followed, tag) {
				p.invalid(path, from.Name, "another trigger follows this tag already")
			}
			followed = append(followed, tag)
		default:
			p.webhook(path.Child(strings.ToLower(string(trigger.Type))), trigger)
		}
	}
}

func (p *problems) webhook(path *field.Path, trigger buildv1.BuildTriggerPolicy) {
	hook := Webhook(trigger)
	if hook == nil || hook.Secret == "" && hook.SecretReference == nil {
		p.add(field.Required(path, "a webhook needs a secret or a secretReference"))
		return
	}

	if hook.SecretReference != nil {
		p.name(path.Child("secretReference", "name"), hook.SecretReference.Name)
	}
	if hook.AllowEnv && trigger.Type != buildv1.GenericWebHookBuildTriggerType {
		p.invalid(path.Child("allowEnv"), true, "only a Generic webhook can set variables")
	}
}

func (p *problems) common(spec *buildv1.CommonSpec) {
	p.source(specPath.Child("source"), spec)
	p.strategy(specPath.Child("strategy"), spec.Strategy)
	p.output(specPath.Child("output"), spec.Output)

	if spec.ServiceAccount != "" {
		p.name(specPath.Child("serviceAccount"), spec.ServiceAccount)
	}
	if seconds := spec.CompletionDeadlineSeconds; seconds != nil && (*seconds < 1 || *seconds > math.MaxInt32) {
		p.invalid(specPath.Child("completionDeadlineSeconds"), *seconds, validation.InclusiveRangeError(1, math.MaxInt32))
	}
	if hook := spec.PostCommit; hook.Script != "" && len(hook.Command) > 0 {
		p.invalid(specPath.Child("postCommit"), hook.Command, "cannot have both a script and a command")
	}
	if spec.MountTrustedCA != nil && *spec.MountTrustedCA {
		p.add(field.Forbidden(specPath.Child("mountTrustedCA"), "is not supported; mount a ConfigMap of authorities as one of the strategy's volumes"))
	}
	p.add(metavalidation.ValidateLabels(spec.NodeSelector, specPath.Child("nodeSelector"))...)
}

func (p *problems) output(path *field.Path, output buildv1.BuildOutput) {
	p.secret(path.Child("pushSecret"), output.PushSecret)
	if to := output.To; to != nil {
		if p.image(path.Child("to"), *to, imagestream.KindTag, imagestream.KindDockerImage); strings.Contains(to.Name, "@") {
			p.invalid(path.Child("to", "name"), to.Name, "cannot have a digest")
		}
	}

	for i, label := range output.ImageLabels {
		path := path.Child("imageLabels").Index(i).Child("name")
		if label.Name == "" {
			p.add(field.Required(path, ""))
		} else if slices.ContainsFunc(output.ImageLabels[:i], func(l buildv1.ImageLabel) bool { return l.Name == label.Name }) {
			p.add(field.Duplicate(path, label.Name))
		}
	}
}

func (p *problems) image(path *field.Path, ref corev1.ObjectReference, kinds ...string) {
	if !slices.Contains(kinds, ref.Kind) {
		p.add(field.NotSupported(path.Child("kind"), ref.Kind, kinds))
		return
	}
	if ref.Name == "" {
		p.add(field.Required(path.Child("name"), ""))
		return
	}
	if ref.Namespace != "" {
		p.invalid(path.Child("namespace"), ref.Namespace, validation.IsDNS1123Label(ref.Namespace)...)
	}

	switch ref.Kind {
	case imagestream.KindTag:
		if stream, tag, _ := strings.Cut(ref.Name, ":"); !imagestream.ValidName(stream) || !imagestream.ValidTag(tag) {
			p.invalid(path.Child("name"), ref.Name, "must be of the form STREAM:TAG")
		}
	case imagestream.KindImage:
		if stream, id, _ := strings.Cut(ref.Name, "@"); !imagestream.ValidName(stream) || id == "" {
			p.invalid(path.Child("name"), ref.Name, "must be of the form STREAM@DIGEST")
		}
	default:
		if _, err := reference.Parse(ref.Name); err != nil {
			p.invalid(path.Child("name"), ref.Name, "is not the name of an image: "+err.Error())
		}
	}
}
