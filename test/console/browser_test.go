// Package console tests the web console in a headless browser.
package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/slipway-project/slipway/internal/testcluster"
)

var cluster = testcluster.Shared(testcluster.Options{})

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

type browser struct {
	t    *testing.T
	ctx  context.Context
	site string
}

func newBrowser(t *testing.T, site string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 860), chromedp.WSURLReadTimeout(testcluster.Patience))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("%v; install chromium", err)
	}
	return &browser{t, ctx, site}
}

func try[T any](b *browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := try(b, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// until evaluates a script until it gives an empty string; anything else says what is amiss.
func (b *browser) until(script string, args ...any) {
	b.t.Helper()
	testcluster.Eventually(b.t, func() error {
		amiss, err := try(b, chromedp.Evaluate[string](fmt.Sprintf(script, args...)))
		if err != nil || amiss == "" {
			return err
		}
		return fmt.Errorf("%s", amiss)
	})
}

func (b *browser) open(path string) {
	b.t.Helper()
	run(b, chromedp.Navigate(b.site+path))
}

func (b *browser) fill(selector, value string) {
	b.t.Helper()
	b.until(`document.querySelector(%q).value = %q, ""`, selector, value)
}

// click follows a link or sends a form, and waits for the next page.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.until(`((e) => e ? (window.left = true, e.click(), "") : %[1]q + " is not in: " + document.body.innerText)(document.querySelector(%[1]q))`, selector)
	b.until(`window.left || document.readyState != "complete" ? "still on " + location : ""`)
}

// sees waits, without reloading, until a part of the page shows all the texts.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(`document.querySelector(%[1]q)?.innerText.includes(%[2]q) ? "" : %[1]q + " lacks " + %[2]q + " in: " + document.body.innerText`, selector, text)
	}
}

func (b *browser) lacks(text string) {
	b.t.Helper()
	if page := run(b, chromedp.Evaluate[string]("document.documentElement.outerHTML")); strings.Contains(page, text) {
		b.t.Fatalf("%q is in:\n%s", text, page)
	}
}

func (b *browser) logIn(user, password string) {
	b.t.Helper()
	b.open("/")
	b.fill("#user", user)
	b.fill("#password", password)
	b.click("#login")
}

// looksRight checks that the page fits a narrow screen. If SLIPWAY_SCREENSHOTS names a folder, it
// saves pictures there: wide and light, and narrow and dark.
func (b *browser) looksRight(name string) {
	b.t.Helper()
	for _, look := range []struct {
		width  int64
		scheme string
	}{{390, "dark"}, {1280, "light"}} {
		run(b, chromedp.EmulateViewport(look.width, 760))
		b.until(`document.documentElement.style.colorScheme = %q, document.documentElement.scrollWidth > %d ? "the page is too wide" : ""`, look.scheme, look.width)
		if dir := os.Getenv("SLIPWAY_SCREENSHOTS"); dir != "" {
			picture := run(b, chromedp.FullScreenshot(100))
			if err := os.WriteFile(filepath.Join(dir, name+"-"+strconv.Itoa(int(look.width))+".png"), picture, 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
