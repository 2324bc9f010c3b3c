// Package browser drives the web console in headless Chromium, for tests.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/slipway-project/slipway/test/testcluster"
)

// Password is that of every user that AddUser makes.
const Password = "a long enough password"

// Keys for Press.
const (
	Tab    = "\t"
	Enter  = "\r"
	Escape = "\x1b"
)

// AddUser makes an account.
func AddUser(t *testing.T, c *testcluster.Cluster, name string) {
	t.Helper()
	args := []string{"user", "add", name, "--password-stdin", "--data-dir", c.Dir}
	if _, err := (testcluster.Command{Program: testcluster.Binary("slipway"), Args: args, Stdin: Password}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// A Browser has one tab. Its methods wait for what they need, and fail the test if it does not come.
type Browser struct {
	// Patience is how long they wait.
	Patience time.Duration

	t    *testing.T
	ctx  context.Context
	site string
}

// New starts a browser that can reach only this machine's loopback.
func New(t *testing.T, site string) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("force-prefers-reduced-motion", true), // With no GPU, an animation would take a core.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 860), chromedp.WSURLReadTimeout(testcluster.Patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("%v; install chromium", err)
	}
	return &Browser{testcluster.Patience, t, ctx, site}
}

func try[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := try(b, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// Until evaluates an expression until it is true. In it, $ finds an element.
func (b *Browser) Until(expression string, args ...any) {
	b.t.Helper()
	expression = fmt.Sprintf(expression, args...)
	script := fmt.Sprintf(`(($) => document.readyState == "complete" && !document.documentElement.ariaBusy && (%s) ? "" : location + " shows:\n" + document.body.innerText)
		((selector) => document.querySelector(selector))`, expression)
	deadline := time.Now().Add(b.Patience)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		amiss, err := try(b, chromedp.Evaluate[string](script))
		if err == nil && amiss == "" {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("after %v, still not %s (%v): %s", b.Patience, expression, err, amiss)
		}
		time.Sleep(pause)
	}
}

// Open goes to a path of the site.
func (b *Browser) Open(path string) {
	b.t.Helper()
	b.Visit(b.site + path)
	// The same can befall the page's scripts, or their first request.
	testcluster.Eventually(b.t, func() error {
		const state = `document.querySelector("main") ? "" : document.body?.innerText ||
			performance.getEntriesByType("resource").find((asked) => asked.responseStatus == 0)?.name || "loading"`
		amiss, err := try(b, chromedp.Evaluate[string](state))
		if err != nil || amiss == "" {
			return err
		}
		if amiss != "loading" {
			b.Visit(b.site + path)
		}
		return errors.New(amiss)
	})
}

// Fill gives a control a value.
func (b *Browser) Fill(selector, value string) {
	b.t.Helper()
	b.Until(`((e) => e?.checkVisibility() && (e.value = %[2]q, e.dispatchEvent(new Event("input", {bubbles: true})), e.value == %[2]q))($(%[1]q))`,
		selector, value)
}

// Click follows a link or sends a form, and waits for the next page if there is one.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Until(`((e) => e && (e.click(), true))($(%q))`, selector)
	b.Until(`true`)
}

// Upload gives a file control a file.
func (b *Browser) Upload(selector, name, content string) {
	b.t.Helper()
	b.Until(`((e, chosen) => e && (chosen.items.add(new File([%q], %q)), e.files = chosen.files, true))($(%q), new DataTransfer())`, content, name, selector)
}

// Read returns the value of an expression that gives a string. In it, $ finds an element.
func (b *Browser) Read(expression string) string {
	b.t.Helper()
	b.Until(`typeof (%s) == "string"`, expression)
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`(($) => %s)((selector) => document.querySelector(selector))`, expression)))
}

// Visit goes to an address of another site on this machine.
func (b *Browser) Visit(address string) {
	b.t.Helper()
	// Chromium drops its connections when it sees a network interface come or go.
	testcluster.Eventually(b.t, func() error {
		_, err := try(b, chromedp.Navigate(address))
		return err
	})
}

// Press types keys into whatever has the focus.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	b.Until(`true`)
	run(b, chromedp.KeyEvent(keys))
}

// Paste pastes a text into whatever has the focus. A terminal would take each character of Press twice, because
// chromedp sends a character even if the page has handled its key.
func (b *Browser) Paste(text string) {
	b.t.Helper()
	b.Until(`((clipboardData) => (clipboardData.setData("text/plain", %q),
		document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true})), true))(new DataTransfer())`, text)
}

// Focuses waits until an element has the focus.
func (b *Browser) Focuses(selector string) {
	b.t.Helper()
	b.Until(`document.activeElement.matches(%q)`, selector)
}

// TabTo presses Tab until an element has the focus.
func (b *Browser) TabTo(selector string) {
	b.t.Helper()
	b.Until(`$(%q)`, selector)
	for range 60 {
		if b.Press(Tab); run(b, chromedp.Evaluate[bool](fmt.Sprintf(`document.activeElement.matches(%q)`, selector))) {
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %s", selector)
}

// Sees waits, without reloading, until a part of the page shows all the texts at once.
func (b *Browser) Sees(selector string, texts ...string) {
	b.t.Helper()
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, fmt.Sprintf("%q", text))
	}
	b.Until(`[%s].every((text) => $(%q)?.innerText.includes(text))`, strings.Join(quoted, ", "), selector)
}

// Lacks fails the test if the page holds a text now, shown or not.
func (b *Browser) Lacks(text string) {
	b.t.Helper()
	b.Until(`true`)
	if page := run(b, chromedp.Evaluate[string]("document.documentElement.outerHTML")); strings.Contains(page, text) {
		b.t.Fatalf("%q is in:\n%s", text, page)
	}
}

// LogIn logs in with Password.
func (b *Browser) LogIn(user string) {
	b.t.Helper()
	b.Open("/login")
	b.Fill("#user", user)
	b.Fill("#password", Password)
	b.Click("#login")
	b.Sees(".who", user)
}

// LogInWith logs in with a token.
func (b *Browser) LogInWith(token string) {
	b.t.Helper()
	b.Open("/login")
	if run(b, chromedp.Evaluate[bool](`!!document.querySelector("summary")`)) {
		b.Click("summary")
	}
	b.Fill("#token", token)
	b.Click("#login-token")
}

// NewProject makes a project, and stays on its overview.
func (b *Browser) NewProject(name, description string) {
	b.t.Helper()
	b.Fill("#name", name)
	b.Fill("#description", description)
	b.Click("#create")
	b.Sees("main", name, "No apps yet")
}

// LooksRight checks that the page fits a narrow screen, and that every control has a name. If
// SLIPWAY_SCREENSHOTS names a folder, it saves pictures there.
func (b *Browser) LooksRight(name string) {
	b.t.Helper()
	b.Until(`[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].every((e) => e.labels.length || e.ariaLabel)`)
	dir := os.Getenv("SLIPWAY_SCREENSHOTS")
	for _, look := range []struct {
		width  int64
		scheme string
	}{{390, "light"}, {1280, "dark"}, {1280, "light"}} {
		run(b, chromedp.EmulateViewport(look.width, 720))
		b.Until(`document.documentElement.style.colorScheme = %q, document.documentElement.scrollWidth <= %d`, look.scheme, look.width)
		if dir == "" {
			continue
		}
		file := filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, look.width, look.scheme))
		if err := os.WriteFile(file, run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
