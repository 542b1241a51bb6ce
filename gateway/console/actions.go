package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/settings"
)

// actionFunc does what a form's button asks, and says what came of it.
type actionFunc func(v *visit, button, reason string) (notice string, err error)

var errNoButton = fmt.Errorf("%w: the form names no action that the console knows", errors.ErrInvalid)

func (c *Console) actionHandler(action actionFunc) func(http.ResponseWriter, *visit) error {
	return func(w http.ResponseWriter, v *visit) error {
		notice, err := action(v, v.PostFormValue("do"), v.field("reason"))
		if err != nil {
			return err
		}
		c.leaveNotice(w, v, notice)
		http.Redirect(w, v.Request, ownPage(v.PostFormValue("back")), http.StatusSeeOther)
		return nil
	}
}

// ownPage returns an address if it is the console's, and else the first page.
func ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Path != "/" && !strings.HasPrefix(u.Path, Prefix) {
		return "/"
	}
	return (&url.URL{Path: u.Path, RawQuery: u.RawQuery}).String()
}

func (c *Console) actOnCall(v *visit, button, reason string) (notice string, err error) {
	ctx, id := v.Context(), v.PathValue("id")
	var call gateway.Answer
	switch button {
	case "applied", "not-applied":
		resolution := admin.Resolution{ID: id, Applied: button == "applied", Result: v.field("result"), Reason: reason}
		var changed bool
		call, changed, err = c.Admin.Resolve(ctx, v.who, resolution)
		notice = "is settled as " + strings.ReplaceAll(button, "-", " ")
		if !changed {
			notice = "was already settled that way, by " + call.SettledBy
		}
	case "reconcile":
		call, err = c.Admin.Reconcile(ctx, v.who, id, reason)
		notice = "was checked, and its status is " + string(call.Status)
	case "approve":
		call, err = c.Admin.Approve(ctx, v.who, id, reason)
		notice = "is approved by " + call.DecidedBy
	case "deny":
		call, err = c.Admin.Deny(ctx, v.who, id, reason)
		notice = "is denied by " + call.DecidedBy
	case "lift":
		call, err = c.Admin.LiftDenial(ctx, v.who, id, reason)
		notice = "no longer stops an equal call from asking for approval"
	default:
		err = errNoButton
	}
	return fmt.Sprintf("Call %s to %s %s.", call.ID, call.Tool, notice), err
}

func (c *Console) actOnTool(v *visit, button, reason string) (string, error) {
	ctx, name := v.Context(), v.FormValue("name")
	shown := name
	if name == settings.AllGuarded {
		shown = "every write and keyed tool"
	}
	switch button {
	case "pause":
		return "Paused " + shown + ".", c.Admin.SetPaused(ctx, v.who, name, true, reason)
	case "resume":
		return "Resumed " + shown + ".", c.Admin.SetPaused(ctx, v.who, name, false, reason)
	case "open":
		return "The breaker of " + name + " is held open on this node.", c.Admin.SetBreaker(ctx, v.who, name, true, reason)
	case "reset":
		return "The breaker of " + name + " is reset on this node.", c.Admin.SetBreaker(ctx, v.who, name, false, reason)
	}
	return "", errNoButton
}

func (c *Console) actOnRun(v *visit, button, reason string) (string, error) {
	if button != "resume" {
		return "", errNoButton
	}
	_, err := c.Admin.ResumeRun(v.Context(), v.who.For(v.FormValue("user")), v.FormValue("agent"), v.FormValue("name"), reason)
	return "The run is resumed, and its budgets are refilled.", err
}
