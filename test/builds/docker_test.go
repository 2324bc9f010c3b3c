package builds

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/slipway-project/slipway/internal/domain/imagefile"
	"github.com/slipway-project/slipway/test/testcluster"
)

// stamp is a command whose output differs each time that it runs.
const stamp = "cat /proc/sys/kernel/random/uuid"

func TestTheCacheIsUsedAndIsNeverStale(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.OC("create", "configmap", "settings", "--from-literal=mode=one")
	p.config("web", toWeb, `source: {binary: {}}`, `strategy: {dockerStrategy: {from: {name: "base:latest"}, buildArgs: [{name: COLOR, value: red}],
		volumes: [{name: settings, source: {configMap: {name: settings}}, mounts: [{destinationPath: /settings}]}]}}`)
	source := files{"page": "first", "ignored": "1", ".dockerignore": "ignored", "Dockerfile": fmt.Sprintf(`FROM base
USER 0
RUN %[1]s > /1 && cp /settings/mode /mode
ARG COLOR
RUN %[1]s > /2 && echo $COLOR > /color
COPY . /app/
RUN %[1]s > /3`, stamp)}

	last := p.output(p.upload("web", source))
	last.has(files{"/app/page": "first", "/color": "red", "/mode": "one"})
	last.lacks("/app/ignored", "/settings/mode", "/.slipway")

	// rebuild checks which of the three RUN steps ran again.
	rebuild := func(after string, want ...string) {
		t.Helper()
		next := p.output(p.upload("web", source))
		ran := slices.DeleteFunc([]string{"/1", "/2", "/3"}, func(step string) bool { return next.files[step] == last.files[step] })
		if last = next; !slices.Equal(ran, want) {
			t.Errorf("after %s, the steps %v ran, want %v", after, ran, want)
		}
	}

	source["ignored"] = "2"
	rebuild("a change of an ignored file")
	source["page"] = "other"
	rebuild("an edit", "/3")
	last.has(files{"/app/page": "other"})

	p.OC("patch", "bc/web", "--type=merge", "-p", `{"spec": {"strategy": {"dockerStrategy": {"buildArgs": [{"name": "COLOR", "value": "blue"}]}}}}`)
	rebuild("a new argument", "/2", "/3")
	last.has(files{"/color": "blue"})

	p.OC("set", "data", "configmap/settings", "mode=two")
	rebuild("a change in a volume", "/1", "/2", "/3")
	last.has(files{"/mode": "two"})

	base, err := imagefile.Extend(testcluster.BusyboxImage(t, "true"), map[string]imagefile.File{"patched": {Mode: 0o644, Content: []byte("yes")}})
	must(t, err)
	p.c.PushImage(t, p.Name+"/base:latest", base)
	rebuild("a new base", "/1", "/2", "/3")
	last.has(files{"/patched": "yes"})

	p.OC("patch", "bc/web", "--type=merge", "-p", `{"spec": {"strategy": {"dockerStrategy": {"noCache": true}}}}`)
	rebuild("noCache", "/1", "/2", "/3")
}

func tarOf(t *testing.T, name, content string) string {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
	_, err := archive.Write([]byte(content))
	must(t, err)
	must(t, archive.Close())
	return buffer.String()
}

// fromPod returns the address at which pods reach a server of the test.
func (p project) fromPod(server *httptest.Server) string {
	return strings.Replace(server.URL, "127.0.0.1", p.c.Host, 1)
}

func TestADockerfileOfSeveralStagesWithEveryInput(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "fetched") }))
	defer server.Close()

	p.OC("create", "secret", "generic", "keys", "--from-literal=token=s3cret")
	p.OC("create", "configmap", "settings", "--from-literal=mode=fast")
	p.config("web", `output: {to: {name: "web:latest"}, imageLabels: [{name: team, value: shop}]}`,
		`source: {binary: {}, contextDir: app, secrets: [{secret: {name: keys}, destinationDir: keys}], configMaps: [{configMap: {name: settings}}],
			images: [{from: {name: "base:latest"}, as: [tools], paths: [{sourcePath: /bin/busybox, destinationDir: app/vendor}]}]}`,
		`strategy: {dockerStrategy: {from: {name: "base:latest"}, dockerfilePath: build/Containerfile,
			env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token}}}]}}`)
	source := files{"outside": "x", "app/tree/lib/libown": "own", "app/tree/bin/ed": "editor", "app/bundle.tar": tarOf(t, "inner/file", "packed"), "app/build/Containerfile": `ARG FIRST=tools
FROM ${FIRST} AS make
USER 0
RUN mkdir /out && echo made > /out/a && ln -s /out/a /link && echo $TOKEN > /out/token && touch /leftover

FROM tools AS unused
RUN false

FROM placeholder
USER 0
ARG DIR=/out
COPY --from=make /out/a /link /copied/
COPY --from=make $DIR/token /copied/
COPY keys/token mode /inputs/
COPY vendor/busybox /inputs/tool
ADD bundle.tar /unpacked
ADD ` + p.fromPod(server) + `/note /fetched/
VOLUME /data
WORKDIR /data
COPY <<END greeting
from $DIR
END
RUN rm /bin/vi && echo aaaa > /same && touch -t 202001010000 /same && mkdir -p /gone/deep && touch /gone/deep/file
RUN echo bbbb > /same && touch -t 202001010000 /same && rm -r /gone && { sleep 600 & }
RUN mkdir -p /home/app /usr/lib && chown 4242 /home/app && ln -s usr/lib /lib
COPY tree/lib /home/app
COPY tree/ /
COPY --chown=7:8 --chmod=640 tree/*/libown /owned/
USER 4242
RUN touch /home/app/new && echo $(id -u):$(id -g) $(pwd) > /tmp/who
ENTRYPOINT ["serve"]`}

	check := func(build string) {
		out := p.output(build)
		out.has(files{
			"/copied/a": "made", "/copied/link": "made", "/copied/token": "s3cret", "/inputs/token": "s3cret", "/inputs/mode": "fast",
			"/inputs/tool": out.files["/bin/busybox"], "/unpacked/inner/file": "packed", "/fetched/note": "fetched",
			"/data/greeting": "from /out", "/same": "bbbb", "/tmp/who": "4242:0 /data",
			"/home/app/libown": "own", "/usr/lib/libown": "own", "/bin/ed": "editor", "/owned/libown": "own",
		})
		if out.owners["/owned/libown"] != "7:8" || out.owners["/home/app/libown"] != "0:0" {
			t.Errorf("the copies belong to %s and %s", out.owners["/owned/libown"], out.owners["/home/app/libown"])
		}
		out.lacks("/leftover", "/bin/vi", "/gone", "/gone/deep/file")

		contains(t, strings.Join(out.config.Env, "\n"), "TOKEN=s3cret", "OPENSHIFT_BUILD_NAME="+build)
		if c := out.config; c.Labels["team"] != "shop" || c.Labels["io.openshift.build.name"] != build || c.User != "4242" || c.WorkingDir != "/data" || c.Cmd != nil {
			t.Errorf("the image's configuration is %+v", c)
		}
	}
	check(p.upload("web", source))

	// The first stage now comes from the cache, and must still be there to copy from.
	source["app/build/Containerfile"] = strings.Replace(source["app/build/Containerfile"], "ARG DIR", "RUN touch /new\nARG DIR", 1)
	second := p.upload("web", source)
	check(second)
	contains(t, p.log(second), "[1/3] STEP 3/3: RUN mkdir /out", "--> Using cache", "Push successful")
}

func TestSkipLayersMakesOneLayerOnABaseThatTheDockerfileNames(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	dockerfile := fmt.Sprintf(`FROM image-registry.openshift-image-registry.svc:5000/%s/base\nRUN touch /tmp/a /tmp/b\nRUN rm /tmp/a`, p.Name)
	p.config("web", toWeb, `source: {dockerfile: "`+dockerfile+`"}`, `strategy: {dockerStrategy: {imageOptimizationPolicy: SkipLayers}}`,
		`triggers: [{type: ConfigChange}]`)

	out := p.output("web-1")
	out.has(files{"/tmp/b": ""})
	if out.lacks("/tmp/a"); out.layers != 2 {
		t.Errorf("the image has %d layers, want the base's and one more", out.layers)
	}
}

func TestAFailedBuildSaysWhyAndPushesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, c := range []struct {
		name, spec string
		source     files
		reason     buildv1.StatusReason
		message    string
	}{
		{"step", `source: {binary: {}}`, files{"Dockerfile": "FROM base\nRUN echo no such $((6*7)); exit 3"}, "DockerBuildFailed", "STEP 2/2 failed (RUN echo no such $((6*7)); exit 3): exit status 3"},
		{"mount", `source: {binary: {}}`, files{"Dockerfile": "FROM base\nRUN --mount=type=bind,from=base,target=/x true"}, "DockerBuildFailed", "use COPY --from"},
		{"context", `source: {binary: {}, contextDir: app}`, files{"Dockerfile": "FROM base"}, "InvalidContextDirectory", `no folder "app"`},
		{"hook", `source: {binary: {}}, postCommit: {script: "exit 4"}`, files{"Dockerfile": "FROM base"}, "PostCommitHookFailed", "exit status 4"},
	} {
		p.config(c.name, toWeb, dockerOnBase, c.spec)
		p.reaches(p.upload(c.name, c.source), buildv1.BuildPhaseFailed, c.reason, c.message)
	}

	p.config("secret", toWeb, dockerOnBase, `source: {dockerfile: "FROM base", secrets: [{secret: {name: keys}}]}`, `triggers: [{type: ConfigChange}]`)
	p.reaches("secret-1", buildv1.BuildPhaseFailed, "FetchSourceFailed", `no Secret "keys"`)

	contains(t, p.log("step-1"), "no such 42")
	contains(t, p.OC("describe", "build/step-1"), "no such 42", "Failed")
	if tags := p.OC("get", "imagestream", "web", "-o", "jsonpath={.status.tags}"); tags != "" {
		t.Errorf("the output's stream has the tags %s", tags)
	}
	testcluster.Eventually(t, func() error {
		if events := p.OC("get", "events", "--field-selector", "involvedObject.name=step-1"); !strings.Contains(events, "BuildFailed") {
			return fmt.Errorf("the events are:\n%s", events)
		}
		return nil
	})
}
