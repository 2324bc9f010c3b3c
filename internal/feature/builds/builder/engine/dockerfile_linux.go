package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/osscontainertools/kaniko/pkg/dockerfile"
	"github.com/osscontainertools/kaniko/pkg/util"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// A dockerBuild builds the last stage of a Dockerfile, and those that it needs.
type dockerBuild struct {
	*build

	definitions []instructions.Stage
	// args are the build's arguments, and globals the values of those that are declared before the first FROM.
	args    *dockerfile.BuildArgs
	globals []string
	files   util.FileContext
	// volumes is the hash of the strategy's volumes, which any RUN may read.
	volumes string

	built map[int]*stage
	// exported holds the paths of stages and images that are ready for COPY --from.
	exported map[string]bool
}

// A stage is an image under construction.
type stage struct {
	index int
	image *buildjob.Image
	args  *dockerfile.BuildArgs
	// oneLayer is set if all steps share one layer, and editing once the first of them has run.
	oneLayer, editing bool
	hasCmd            bool
}

func (b *build) fromDockerfile(ctx context.Context) (*buildjob.Image, error) {
	d := &dockerBuild{build: b, built: map[int]*stage{}, exported: map[string]bool{}}
	if err := errors.Join(b.addFilesToContext(), d.parse()); err != nil {
		return nil, buildjob.Fail(buildjob.ManageDockerfileFailed, err)
	}

	var err error
	if d.volumes, err = hashVolumes(b.job.Volumes); err != nil {
		return nil, fmt.Errorf("reading the build's volumes: %w", err)
	}
	last, err := d.stage(ctx, len(d.definitions)-1)
	if err != nil {
		return nil, err
	}
	return last.image, nil
}

func (d *dockerBuild) parse() error {
	name := cmp.Or(d.job.Docker.DockerfilePath, "Dockerfile")
	path, err := securejoin.SecureJoin(d.context, name)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the source has no file %s; set dockerfilePath or contextDir if it is elsewhere", name)
	} else if err != nil {
		return err
	}

	var globals []instructions.ArgCommand
	if d.definitions, globals, err = dockerfile.Parse(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(d.definitions) == 0 {
		return fmt.Errorf("%s has no FROM", name)
	}
	if d.files, err = util.NewFileContextFromDockerfile(path, d.context); err != nil {
		return err
	}
	return d.declare(globals)
}

// declare sets up the build's arguments. The default of a global one may name those before it.
func (d *dockerBuild) declare(globals []instructions.ArgCommand) error {
	given := proxyVars()
	for _, arg := range d.job.Docker.Args {
		given = append(given, arg.Name+"="+arg.Value)
	}
	d.args = dockerfile.NewBuildArgs(given)
	if err := d.args.InitPredefinedArgs("", d.definitions[len(d.definitions)-1].Name); err != nil {
		return err
	}

	platform := instructions.ArgCommand{}
	for _, name := range []string{"BUILDPLATFORM", "BUILDOS", "BUILDARCH", "TARGETPLATFORM", "TARGETOS", "TARGETARCH"} {
		platform.Args = append(platform.Args, instructions.KeyValuePairOptional{Key: name})
	}
	for _, command := range append([]instructions.ArgCommand{platform}, globals...) {
		for _, arg := range command.Args {
			if arg.Value != nil {
				value, err := util.ResolveEnvironmentReplacement(*arg.Value, d.globals, false)
				if err != nil {
					return fmt.Errorf("ARG %s: %w", arg.Key, err)
				}
				arg.Value = &value
			}

			d.args.AddMetaArgs([]instructions.ArgCommand{{Args: []instructions.KeyValuePairOptional{arg}}})
			if value, set := d.args.GetAllMeta()[arg.Key]; set {
				d.globals = append(d.globals, arg.Key+"="+value)
			}
		}
	}
	return nil
}

// stageNamed returns the index of the stage before the given one that a name or a number stands for, or -1.
func (d *dockerBuild) stageNamed(name string, before int) int {
	if number, err := strconv.Atoi(name); err == nil && number >= 0 && number < before {
		return number
	}
	return slices.IndexFunc(d.definitions[:before], func(s instructions.Stage) bool { return s.Name != "" && strings.EqualFold(s.Name, name) })
}

// source returns the stage that a FROM or a COPY --from names. An image is a stage with no index.
func (d *dockerBuild) source(ctx context.Context, name string, before int) (*stage, error) {
	if i := d.stageNamed(name, before); i >= 0 {
		return d.stage(ctx, i)
	}
	for _, input := range d.job.Source.Images {
		if slices.Contains(input.As, name) {
			name = input.Name
			break
		}
	}

	image, err := d.gate.image(ctx, name)
	return &stage{index: -1, image: image, args: d.args}, buildjob.Fail(buildjob.PullBuilderImageFailed, err)
}

// stage builds a stage, once.
func (d *dockerBuild) stage(ctx context.Context, index int) (*stage, error) {
	if s := d.built[index]; s != nil {
		return s, nil
	}
	s, from, commands, err := d.begin(ctx, index)
	if err != nil {
		return nil, err
	}

	// The stages that this one copies from need the root first.
	for _, command := range commands {
		if copying, ok := command.(*instructions.CopyCommand); ok && d.stageNamed(copying.From, index) >= 0 {
			if _, err := d.source(ctx, copying.From, index); err != nil {
				return nil, err
			}
		}
	}

	fmt.Printf("%s: FROM %s\n", d.stepName(index, 0, len(commands)), from)
	for n, command := range commands {
		name := d.stepName(index, n+1, len(commands))
		fmt.Printf("%s: %s\n", name, command)
		if err := d.step(ctx, s, command); err != nil {
			return nil, fmt.Errorf("%s failed (%.200s): %w", name, fmt.Sprint(command), err)
		}
	}

	if s.editing {
		layer, err := d.root.commit(ctx, "")
		if err != nil {
			return nil, err
		}
		record(s.image, "all steps, as one layer", layer)
	}
	d.built[index] = s
	return s, d.exportForLaterStages(s)
}

// begin returns a stage as it is after its FROM, the name of its base, and its instructions after those that the base brings.
func (d *dockerBuild) begin(ctx context.Context, index int) (s *stage, from string, commands []instructions.Command, err error) {
	definition, last := d.definitions[index], index == len(d.definitions)-1
	if last && d.job.From != "" {
		from = d.job.From
	} else if from, err = util.ResolveEnvironmentReplacement(definition.BaseName, d.globals, false); err != nil {
		return nil, "", nil, fmt.Errorf("%s: %w", definition.SourceCode, err)
	}
	base, err := d.source(ctx, from, index)
	if err != nil {
		return nil, "", nil, err
	}

	s = &stage{index: index, image: base.image.Clone(), args: base.args.Clone(), oneLayer: last && d.job.Docker.OneLayer}
	config := &s.image.Config.Config
	if getVar(config.Env, "PATH") == "" {
		setVars(config, []buildjob.Var{{Name: "PATH", Value: defaultPath}})
	}
	setVars(config, d.job.Env)

	if commands, err = dockerfile.ParseCommands(config.OnBuild); err != nil {
		return nil, "", nil, fmt.Errorf("an ONBUILD of %s: %w", from, err)
	}
	config.OnBuild = nil
	return s, from, append(commands, definition.Commands...), nil
}

// stepName counts a stage's FROM as its first step.
func (d *dockerBuild) stepName(index, step, steps int) string {
	name := fmt.Sprintf("STEP %d/%d", step+1, steps+1)
	if len(d.definitions) > 1 {
		name = fmt.Sprintf("[%d/%d] %s", index+1, len(d.definitions), name)
	}
	return name
}
