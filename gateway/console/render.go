package console

import (
	"bytes"
	"html/template"
	"net/http"
	"sync"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
)

// templates are parsed on first use, so that they don't slow the start of every command.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "templates/*.html"))
})

// page is what a pageFunc wants shown.
type page struct {
	template, section, title string
	data                     any
}

type pageFunc func(*visit) (page, error)

// frame is what every template is given.
type frame struct {
	Title, Section string
	Who            *auth.Principal
	Status         admin.Status
	Notice         *notice
	// Here is the page's own address, to which its forms come back.
	Here, CSRF string
	// Live means that the page may be fetched again.
	Live bool
	Data any
}

// These say which buttons to show. The gateway decides what they may do.

// Operates is for settling calls, and for controlling tools and runs.
func (f *frame) Operates() bool { return f.Who.MayOperate() == nil }

// Administers is for the buttons that act on every tool.
func (f *frame) Administers() bool { return f.Who.MayAdminister() == nil }

// Decides is for denying a call.
func (f *frame) Decides() bool { return f.Who.MayDecide() == nil }

// Approves is for approving one.
func (f *frame) Approves(c call) bool { return f.Who.MayApprove(c.Agent, c.User) == nil }

// Waiting counts the calls that need a person.
func (f *frame) Waiting() int {
	return f.Status.Backlog.Unknown + f.Status.Backlog.Awaiting + len(f.Status.Contradicted)
}

// With returns the frame around a part of its page, for a template that needs both.
func (f frame) With(data any) *frame {
	f.Data = data
	return &f
}

func (c *Console) frameFor(v *visit, p page) *frame {
	status, _ := c.Admin.Status(v.Context(), v.who) // whoever is signed in may audit
	return &frame{
		Title: p.title, Section: p.section, Data: p.data,
		Who: v.who, Status: status, Here: v.URL.RequestURI(), CSRF: v.session.FormKey,
	}
}

// scriptHeader marks the requests of an open page's script: its refreshes, and its forms.
const scriptHeader = "Toolgate-Script"

func (v *visit) byScript() bool { return v.Header.Get(scriptHeader) != "" }

func (c *Console) pageHandler(build pageFunc) func(http.ResponseWriter, *visit) error {
	return func(w http.ResponseWriter, v *visit) error {
		p, err := build(v)
		if err != nil {
			return err
		}
		f := c.frameFor(v, p)
		f.Live = p.template != "calls" || v.field("text") == "" // a search by text costs too much to repeat
		if !v.byScript() {
			f.Notice = c.takeNotice(w, v)
		}
		c.render(w, http.StatusOK, p.template, f)
		return nil
	}
}

func (c *Console) showError(w http.ResponseWriter, v *visit, err error) {
	if v.byScript() {
		c.writeNotice(w, notice{}, err)
		return
	}
	status, text := c.Explain(err)
	c.render(w, status, "error", c.frameFor(v, page{title: http.StatusText(status), data: text}))
}

func (c *Console) render(w http.ResponseWriter, status int, name string, f *frame) {
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, name+".html", f); err != nil {
		status, text := c.Explain(err)
		http.Error(w, text, status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // the browser may have gone
}
