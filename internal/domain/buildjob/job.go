// Package buildjob is what the platform and the two containers of a build pod say to each other.
//
// The platform gives the gate container an Assignment. The gate keeps the credentials, passes the Job
// on to the build container, and sends back a Report. None of this is stored, and both ends come from one release.
package buildjob

import "github.com/slipway-project/slipway/internal/domain/registrysources"

// The builder's files in both containers. Nothing under Dir reaches an image.
const (
	Dir         = "/.slipway"
	Program     = Dir + "/slipway-builder"
	Authorities = Dir + "/ca-certificates.crt"
	TempDir     = Dir + "/tmp"
)

// The containers of a build pod. Each name is also the program's first argument.
const (
	GateContainer  = "gate"
	BuildContainer = "build"
)

// The variables of the containers.
const (
	// TicketVar is the gate's password, RegistryVar the host that takes it, and RegistryCAVar that host's authority.
	TicketVar     = "SLIPWAY_TICKET"
	RegistryVar   = "SLIPWAY_REGISTRY"
	RegistryCAVar = "SLIPWAY_REGISTRY_CA"
	// RootVar is set in the build container alone. It names the image whose files the container starts with.
	RootVar = "SLIPWAY_ROOT_IMAGE"
	// NoRoot is the value of RootVar for a container that starts with the builder's files only.
	NoRoot = "scratch"
)

// Socket is where the gate listens. An abstract socket is shared by a pod's containers without a volume.
const Socket = "@slipway-gate"

// APIPath is where the platform answers gates, on the registry's port.
const APIPath = "/slipway/build"

// An Assignment is a job, and all that the gate needs in order to fetch its inputs and push its output.
type Assignment struct {
	Job Job
	// Git is set if the source is a repository.
	Git *Git

	PullLogins, PushLogins []registrysources.Login
	Registries             registrysources.Sources
	// Integrated are the names of the platform's own registry.
	Integrated []string
}

// Git says what to clone.
type Git struct {
	URI, Ref, Commit               string
	HTTPProxy, HTTPSProxy, NoProxy string
	SkipTLSVerify                  bool
	// Secret holds the keys of the source Secret.
	Secret map[string][]byte
}

// A Job is a build with every reference resolved. It holds no credentials but those that its author gave to its steps.
type Job struct {
	Name, Namespace string
	Source          Source

	// From is the builder image, or replaces the Dockerfile's last FROM. Exactly one of Docker and S2I is set.
	From   string
	Docker *Docker
	S2I    *S2I
	Env    []Var
	// Volumes are the folders at which the strategy's volumes are mounted.
	Volumes []string

	PostCommit Hook
	// Output is empty if the image is thrown away.
	Output string
	Labels []Var
}

// A Var is a variable, a build argument or a label.
type Var struct{ Name, Value string }

// Source lists a job's inputs, in the order in which they are put together.
type Source struct {
	// Repository is the address of the git source, without any password in it.
	Repository, Ref string
	// Upload is set for a binary build. The upload is an archive, unless AsFile names it.
	Upload   bool
	AsFile   string
	Revision Revision

	Images     []ImageInput
	Dockerfile *string
	Files      []FileInput
	ContextDir string
}

// A Revision describes a commit.
type Revision struct {
	Commit, Message, Date string
	Author, Committer     Person
}

// A Person is the author or committer of a commit.
type Person struct{ Name, Email string }

// An ImageInput is an image that files are copied from, or that stands for other names in a Dockerfile.
type ImageInput struct {
	Name  string
	As    []string
	Paths []PathInput
}

// A PathInput is a path of an image, and the folder of the source that it is copied into.
type PathInput struct{ Source, Dir string }

// A FileInput is a Secret or a ConfigMap, each key of which becomes a file in Dir.
type FileInput struct {
	Dir    string
	Data   map[string][]byte
	Secret bool
}

// Docker holds the options of the Docker strategy.
type Docker struct {
	DockerfilePath    string
	Args              []Var
	NoCache, OneLayer bool
}

// S2I holds the options of the Source strategy.
type S2I struct {
	Scripts                string
	Incremental, AllowRoot bool
}

// A Hook is a command to run in the finished image.
type Hook struct {
	Script        string
	Command, Args []string
}
