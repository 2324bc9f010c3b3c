package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/osscontainertools/kaniko/pkg/commands"
	"github.com/osscontainertools/kaniko/pkg/util"

	"github.com/slipway-project/slipway/internal/domain/buildjob"
)

// An action is an instruction that changes files.
type action struct {
	// inputs are all that its result depends on, beside the image that it starts from.
	inputs []string
	// run carries it out in the root. Unless watch is set, it returns the files that it wrote.
	run   func() ([]string, error)
	watch bool
}

// step carries out one instruction, or takes its result from the cache.
func (d *dockerBuild) step(ctx context.Context, s *stage, instruction instructions.Command) (err error) {
	var todo action
	switch c := instruction.(type) {
	case *instructions.RunCommand:
		todo, err = d.planRun(s, c)
	case *instructions.CopyCommand:
		todo, err = d.planCopy(ctx, s, c)
	case *instructions.AddCommand:
		todo, err = d.planAdd(ctx, s, c)
	case *instructions.WorkdirCommand:
		todo, err = d.planWorkdir(s, c)
	default:
		record(s.image, fmt.Sprint(instruction), buildjob.Layer{})
		return d.configure(s, instruction)
	}
	if err != nil {
		return err
	}

	layer, err := d.perform(ctx, s, todo)
	record(s.image, fmt.Sprint(instruction), layer)
	return err
}

func (d *dockerBuild) perform(ctx context.Context, s *stage, todo action) (buildjob.Layer, error) {
	var none buildjob.Layer
	key := cacheKey(s.image, todo.inputs)
	if !s.oneLayer && !d.job.Docker.NoCache {
		cached, err := d.gate.cached(ctx, key)
		if err != nil {
			return none, err
		}
		if cached != nil {
			fmt.Println("--> Using cache")
			return *cached, nil
		}
	}

	if !s.editing {
		if err := d.root.show(ctx, s.image); err != nil {
			return none, err
		}
		if err := d.root.edit(todo.watch || s.oneLayer); err != nil {
			return none, err
		}
		s.editing = s.oneLayer
	}

	files, err := todo.run()
	switch {
	case err != nil || s.oneLayer:
		return none, err
	case todo.watch:
		return d.root.commit(ctx, key)
	}
	return d.root.commitFiles(ctx, key, files)
}

// env returns the variables and arguments that an instruction can name.
func (s *stage) env() []string {
	return slices.Sorted(slices.Values(s.args.ReplacementEnvs(s.image.Config.Config.Env)))
}

// implementation returns kaniko's implementation of an instruction, and its text with the variables that it names filled in.
func implementation(s *stage, instruction instructions.Command, files util.FileContext) (command commands.DockerCommand, text string, err error) {
	if command, err = commands.GetCommand(instruction, files, nil, false, false, false); err != nil {
		return nil, "", err
	}
	if resolver, ok := command.(commands.CacheKeyResolver); ok {
		text, err = resolver.CacheKey(s.env())
	}
	return command, text, err
}

// configure carries out an instruction that changes only the image's configuration.
func (d *dockerBuild) configure(s *stage, instruction instructions.Command) error {
	switch c := instruction.(type) {
	case *instructions.MaintainerCommand:
		s.image.Config.Author = c.Maintainer
		return nil
	case *instructions.CmdCommand:
		s.hasCmd = true
	case *instructions.EntrypointCommand:
		if !s.hasCmd { // The base's arguments were for another program.
			s.image.Config.Config.Cmd = nil
		}
	case *instructions.VolumeCommand:
		// kaniko would go on to ignore writes to the volume, where Docker now keeps them.
		defer func() { _ = util.InitIgnoreList() }()
	}

	command, _, err := implementation(s, instruction, d.files)
	if err != nil {
		return err
	}
	return command.ExecuteCommand(&s.image.Config.Config, s.args)
}

func (d *dockerBuild) planWorkdir(s *stage, c *instructions.WorkdirCommand) (action, error) {
	path, err := util.ResolveEnvironmentReplacement(c.Path, s.env(), true)
	if err != nil {
		return action{}, err
	}
	config := &s.image.Config.Config
	config.WorkingDir = commands.ToAbsPath(path, config.WorkingDir)

	return action{inputs: []string{"WORKDIR"}, run: func() ([]string, error) {
		// A folder that is there only because of a mount beneath it is not yet in the image.
		if isDir(config.WorkingDir) && !d.root.holdsForeign(config.WorkingDir) {
			return nil, nil
		}
		who, err := lookupUser(config.User)
		if err != nil {
			return nil, err
		}
		return []string{config.WorkingDir}, mkdirAs(config.WorkingDir, who.Uid, who.Gid)
	}}, nil
}

func (d *dockerBuild) planRun(s *stage, c *instructions.RunCommand) (action, error) {
	command, text, err := implementation(s, c, d.files)
	if err != nil {
		return action{}, err
	}
	bound, err := command.FilesUsedFromContext(&s.image.Config.Config, s.args) // This also reads the flags.
	if err := errors.Join(err, supportedRun(c)); err != nil {
		return action{}, err
	}
	files, err := hashFiles(d.files, bound)
	if err != nil {
		return action{}, err
	}

	inputs := append([]string{text, files, d.volumes}, s.env()...)
	return action{inputs: inputs, watch: true, run: func() ([]string, error) {
		config := s.image.Config.Config
		if config.User != "" {
			who, err := lookupUser(config.User)
			if err != nil {
				return nil, err
			}
			config.User = fmt.Sprintf("%d:%d", who.Uid, who.Gid) // kaniko would put a user without an entry in a group of that number.
		}
		if config.WorkingDir != "" {
			if err := os.MkdirAll(config.WorkingDir, 0o755); err != nil {
				return nil, err
			}
		}
		return nil, afterCommand(command.ExecuteCommand(&config, s.args))
	}}, nil
}

// supportedRun refuses the flags that kaniko would pass over with a warning.
func supportedRun(c *instructions.RunCommand) error {
	for _, flag := range c.FlagsUsed {
		if flag != "mount" {
			return fmt.Errorf("RUN --%s is not supported", flag)
		}
	}

	for _, mount := range instructions.GetMounts(c) {
		switch {
		case mount.From != "":
			return errors.New("RUN --mount with from= is not supported; use COPY --from")
		case mount.Type == instructions.MountTypeSecret:
			return errors.New("RUN --mount=type=secret is not supported; mount the Secret as one of the strategy's volumes")
		case mount.Type != instructions.MountTypeBind && mount.Type != instructions.MountTypeCache:
			return fmt.Errorf("RUN --mount=type=%s is not supported", mount.Type)
		}
	}
	return nil
}
