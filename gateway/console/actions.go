package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/settings"
)

// tone is how a notice looks, and the name of its class.
type tone string

const (
	fine     tone = "succeeded" // it went as the operator meant
	waiting  tone = "pending"   // it has not ended yet
	doubtful tone = "unknown"   // it was done, and something still needs a person
	bad      tone = "bad"
)

// notice says what came of a form.
type notice struct {
	Tone tone   `json:"tone"`
	Text string `json:"text"`
	// Decided has, by their ids, the calls whose cards now have nothing left to decide.
	Decided map[string]notice `json:"decided,omitzero"`
	// Asks means that nothing was done, and that the form leads to a page with a question if it is sent without the script.
	Asks bool `json:"asks,omitzero"`
}

func noticef(t tone, format string, args ...any) notice {
	return notice{Tone: t, Text: fmt.Sprintf(format, args...)}
}

// actionFunc does what a form's button asks. With an error, the notice may still have decided calls.
type actionFunc func(v *visit, button, reason string) (notice, error)

var (
	errNoButton = fmt.Errorf("%w: the form names no action that the console knows", errors.ErrInvalid)
	errNoReason = fmt.Errorf("%w: give a reason; nothing was changed", errors.ErrInvalid)
)

// actionHandler answers the page's script with the notice, so that the page stays as it is.
// A browser with no script is sent back to its page.
func (c *Console) actionHandler(action actionFunc) func(http.ResponseWriter, *visit) error {
	return func(w http.ResponseWriter, v *visit) error {
		button, reason := v.PostFormValue("do"), v.field("reason")
		if reason == "" && button != "reconcile" {
			return errNoReason
		}
		outcome, err := action(v, button, reason)
		question, asks := errors.AsType[*overdraftError](err)
		switch {
		case asks:
			c.askToOverdraw(w, v, question)
		case v.byScript():
			c.writeNotice(w, outcome, err)
		case err != nil:
			return err
		default:
			c.leaveNotice(w, v, outcome)
			http.Redirect(w, v.Request, ownPage(v.PostFormValue("back")), http.StatusSeeOther)
		}
		return nil
	}
}

func (c *Console) writeNotice(w http.ResponseWriter, n notice, err error) {
	status := http.StatusOK
	if err != nil {
		n.Tone = bad
		status, n.Text = c.Explain(err)
	}
	sendNotice(w, status, n)
}

func sendNotice(w http.ResponseWriter, status int, n notice) {
	n.Text = visible(n.Text)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, n, jsontext.AllowInvalidUTF8(true)) // the browser may have gone
}

// ownPage returns an address if it is the console's, and else the first page.
func ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Path != "/" && !strings.HasPrefix(u.Path, Prefix) {
		return "/"
	}
	return (&url.URL{Path: u.Path, RawQuery: u.RawQuery}).String()
}

func (c *Console) actOnTool(v *visit, button, reason string) (notice, error) {
	ctx, name := v.Context(), v.FormValue("name")
	shown := name
	if name == settings.AllGuarded {
		shown = "every write and keyed tool"
	}
	switch button {
	case "pause":
		return noticef(fine, "Paused %s.", shown), c.Admin.SetPaused(ctx, v.who, name, true, reason)
	case "resume":
		err := c.Admin.SetPaused(ctx, v.who, name, false, reason)
		return c.stillRefusing(v, name, "Resumed "+shown+"."), err
	case "open":
		return noticef(fine, "The breaker of %s is held open on this node.", name), c.Admin.SetBreaker(ctx, v.who, name, true, reason)
	case "reset":
		err := c.Admin.SetBreaker(ctx, v.who, name, false, reason)
		return c.stillRefusing(v, name, "The breaker of "+name+" is reset on this node."), err
	}
	return notice{}, errNoButton
}

// stillRefusing adds to the news that a tool, or all, may run again those of them that take no calls even so.
func (c *Console) stillRefusing(v *visit, name, news string) notice {
	var left []string
	for _, tool := range c.Gateway.AllTools(v.who) {
		switch health := c.Admin.Health(tool); {
		case name != tool.Name && (name != settings.AllGuarded || !tool.Effect.Guarded()):
		case health.Paused:
			left = append(left, tool.Name+" is still paused")
		case health.Breaker == admin.Open:
			left = append(left, "the breaker of "+tool.Name+" is still open")
		}
	}
	if len(left) > 0 {
		return noticef(doubtful, "%s But %s.", news, line(strings.Join(left, ", ")))
	}
	return noticef(fine, "%s", news)
}

func (c *Console) actOnRun(v *visit, button, reason string) (notice, error) {
	if button != "resume" {
		return notice{}, errNoButton
	}
	ctx, who, agent, name := v.Context(), v.who.For(v.FormValue("user")), v.FormValue("agent"), v.FormValue("name")
	before, _, err := c.Admin.GetRun(ctx, who, agent, name)
	if err == nil {
		_, err = c.Admin.ResumeRunAsSeen(ctx, who, agent, name, v.PostFormValue("version"), reason)
	}
	const news = "The run is resumed, and its limits start again."
	if len(before.Holds) == 0 {
		return noticef(fine, news), err
	}
	var unknown []string
	for _, hold := range before.Holds {
		unknown = append(unknown, hold.Call)
	}
	return noticef(doubtful, "%s Its hold is lifted, though these calls are still unknown: %s.",
		news, strings.Join(unknown, ", ")), err
}
