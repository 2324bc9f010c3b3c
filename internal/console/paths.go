package console

import (
	"path"

	"github.com/slipway-project/slipway/internal/console/topology"
)

type handler func(*visit) error

const projectPath = "/projects/{project}"

// paths returns all that the console serves to those who have logged in.
func paths() map[string]handler {
	const (
		class    = projectPath + "/catalog/{name}"
		instance = projectPath + "/instances/{name}"
		pod      = projectPath + "/pods/{name}"
		config   = projectPath + "/buildconfigs/{name}"
		build    = projectPath + "/builds/{name}"
		object   = projectPath + "/objects/{resource}/{name}"
		data     = projectPath + "/data/{resource}/{name}"
	)
	onInstance := func(do handler) handler { return action(do, (*visit).instancePage) }

	all := map[string]handler{
		"/":              (*visit).notFound,
		"POST /logout":   (*visit).logout,
		"GET /admin":     live((*visit).admin),
		"GET /{$}":       live((*visit).projects),
		"POST /projects": (*visit).createProject,

		"GET " + projectPath:              live((*visit).overview),
		"GET " + projectPath + "/delete":  needs("delete-project", (*visit).confirmProjectDeletion),
		"POST " + projectPath + "/delete": (*visit).deleteProject,

		projectPath + "/add":                           needs("add", (*visit).addPage),
		projectPath + "/add/git":                       needs("add-git", (*visit).addFromGit),
		projectPath + "/add/image":                     needs("add", (*visit).addFromImage),
		projectPath + "/add/yaml":                      needs("add", (*visit).addFromYAML),
		projectPath + "/add/template":                  needs("add", live((*visit).templatesPage)),
		projectPath + "/add/template/{library}/{name}": needs("add", (*visit).addFromTemplate),

		"GET " + projectPath + "/catalog": live((*visit).catalog),
		class:                             (*visit).order,

		"GET " + instance:              live((*visit).instancePage),
		instance + "/plan":             needs("change-service", (*visit).changeOrder),
		instance + "/correct":          needs("change-binding", (*visit).correctBinding),
		"POST " + instance + "/retry":  onInstance((*visit).retry),
		"POST " + instance + "/bind":   onInstance((*visit).bindInstance),
		"POST " + instance + "/rotate": onInstance((*visit).rotate),
		"GET " + instance + "/unbind":  needs("unbind", (*visit).confirmUnbinding),
		"POST " + instance + "/unbind": onInstance((*visit).unbind),
		"GET " + instance + "/delete":  needs("delete-service", (*visit).confirmInstanceDeletion),
		"POST " + instance + "/delete": (*visit).deleteInstance,

		"GET " + pod:               live((*visit).podPage),
		"GET " + pod + "/log":      asText((*visit).podLog),
		"GET " + pod + "/usage":    (*visit).podUsage,
		"GET " + pod + "/terminal": needs("exec", (*visit).terminalPage),
		"GET " + pod + "/exec":     (*visit).exec,

		"GET " + projectPath + "/builds": live((*visit).buildsPage),
		"GET " + config:                  live((*visit).buildConfigPage),
		"POST " + config + "/start":      action((*visit).startBuild, (*visit).buildConfigPage),
		"POST " + config + "/open":       action((*visit).openWebhooks, (*visit).buildConfigPage),
		"GET " + build:                   live((*visit).buildPage),
		"GET " + build + "/log":          asText((*visit).buildLog),
		"POST " + build + "/cancel":      action((*visit).cancelBuild, (*visit).buildPage),

		"GET " + projectPath + "/members":         live((*visit).membersPage),
		"POST " + projectPath + "/members/add":    action((*visit).addMember, (*visit).membersPage),
		"POST " + projectPath + "/members/remove": action((*visit).removeMember, (*visit).membersPage),

		"GET " + projectPath + "/resources": live((*visit).resourcesPage),
		"GET " + projectPath + "/objects":   (*visit).objectsPage,
		projectPath + "/new/{resource}":     (*visit).newResource,
		"GET " + data:                       live((*visit).dataPage),
		"POST " + data + "/set":             action((*visit).setKey, (*visit).dataPage),
		object:                              (*visit).yamlPage,
		"GET " + object + "/delete":         (*visit).confirmObjectDeletion,
		"POST " + object + "/delete":        (*visit).deleteConfirmed,
	}
	for _, kind := range topology.Managed {
		addAppPaths(all, kind)
	}
	return all
}

func addAppPaths(all map[string]handler, kind *topology.Kind) {
	add := func(method, last string, serve handler) {
		all[method+" "+path.Join(projectPath, kind.Path, "{name}", last)] = func(v *visit) error {
			v.kind = kind
			return serve(v)
		}
	}

	add("GET", "", live((*visit).appPage))
	add("GET", "log", asText((*visit).appLog))
	add("GET", "delete", (*visit).confirmAppDeletion)
	add("POST", "delete", (*visit).deleteConfirmed)
	for last, do := range map[string]handler{
		"scale": (*visit).scale, "rollout": (*visit).rollOut, "rollback": (*visit).rollBack,
		"resume": (*visit).resume, "follow": (*visit).followImages, "env": (*visit).setEnv,
	} {
		add("POST", last, action(do, (*visit).appPage))
	}
}

// action serves a form of the page above it in the path. Unless do has answered, it returns to that page,
// which tells of a refusal.
func action(do, page handler) handler {
	return func(v *visit) error {
		v.address = path.Dir(v.r.URL.EscapedPath())
		err := do(v)
		switch {
		case err != nil:
			v.refuse(err)
			return page(v)
		case v.answered:
			return nil
		}
		return v.goTo(v.address)
	}
}
