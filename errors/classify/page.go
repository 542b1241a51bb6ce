package classify

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// How much of a page is read. Parsing is slow, and the cause comes early.
const (
	maxHTML     = 256 << 10 // bytes
	maxHTMLTags = 3000
	maxPageText = 4 << 10 // bytes
)

var htmlDoctype = regexp.MustCompile(`^(?i)!doctype html(?:\s*>|\s+public)`)

// isHTML reports whether one of the first tags is HTML's. XML may well have a title or a body, but not as its root.
func isHTML(text string) bool {
	rest, more := strings.CutPrefix(text[:min(len(text), 256)], "<")
	for first := true; more; first = false {
		end := strings.IndexAny(rest, " \t\r\n>/")
		switch tag := rest[:max(end, 0)]; {
		case isAny(tag, "html", "head", "h1", "h2", "p", "pre", "div", "br", "center", "font", "script"),
			isAny(tag, "meta") && rest[end] <= ' ', first && isAny(tag, "body", "title"),
			isAny(tag, "!doctype") && htmlDoctype.MatchString(rest):
			return true
		}
		_, rest, more = strings.Cut(rest, "<")
	}
	return false
}

// A page is what a person would read in HTML.
type page struct {
	title, text                   string
	asksPassword, hasScriptOrForm bool
}

func readPage(source string) page {
	var p page
	var text strings.Builder
	var inside atom.Atom // the element whose content is being left out, or the title
	tokens := html.NewTokenizer(strings.NewReader(source[:min(len(source), maxHTML)]))
	for n := 0; n < maxHTMLTags && text.Len() < maxPageText; n++ {
		kind := tokens.Next()
		if kind == html.ErrorToken {
			break
		}
		if kind == html.TextToken {
			switch inside {
			case atom.Title:
				p.title = textutil.OneLine(string(tokens.Text()), maxCause)
			case 0:
				text.Write(tokens.Text())
			}
			continue
		}
		name, _ := tokens.TagName()
		tag := atom.Lookup(name)
		p.hasScriptOrForm = p.hasScriptOrForm || tag == atom.Script || tag == atom.Form
		switch tag {
		case atom.Script, atom.Style, atom.Svg, atom.Nav, atom.Footer, atom.Template, atom.Title:
			if kind == html.StartTagToken && inside == 0 {
				inside = tag
			} else if kind == html.EndTagToken && inside == tag {
				inside = 0
			}
		case atom.Noscript:
			tokens.NextIsNotRawText()
		case atom.Input:
			p.asksPassword = p.asksPassword || passwordInput.Match(tokens.Raw())
		case atom.A, atom.B, atom.I, atom.U, atom.Em, atom.Ins, atom.Strong, atom.Span, atom.Code:
		default:
			text.WriteByte('\n')
		}
	}
	p.text = text.String()
	return p
}

var passwordInput = regexp.MustCompile(`(?i)type\s*=\s*["']?password`)

// loginTitle is a title that is nothing but an invitation to sign in, and the site's name.
var loginTitle = regexp.MustCompile(`(?i)(?:^|[|·:–-] )(?:sign[ -]?in|log[ -]?in)(?: to .*| [|·–-].*)?$`)

// maxShellText is the most text, in bytes, in a page that leaves its form to a script or a later step.
const maxShellText = 300

func (p page) isLogin() bool {
	return p.asksPassword && loginWords.in(words(p.title)) ||
		p.hasScriptOrForm && loginTitle.MatchString(p.title) && len(textutil.OneLine(p.text, 2*maxShellText)) < maxShellText
}

// isErrorPage finds a sign-in form or an error page that was sent in place of an answer. Its title must say so,
// since many ordinary pages have such a form in a corner, or an error in their text.
func isErrorPage(source string, changes bool) bool {
	head := source[:min(len(source), maxHTML)]
	title := words(titleOf(head))
	// A read may have asked for a page about an error, so there the title must name the error and nothing else.
	if errorTitles.in(title) && (changes || strings.Trim(errorTitles.without(title), " _."+textutil.Digits) == "") {
		return true
	}
	return (strings.Contains(head, "assword") || loginWords.in(title)) && readPage(source).isLogin()
}

func titleOf(source string) string {
	_, title, found := strings.Cut(source, "<title")
	if !found {
		_, title, _ = strings.Cut(source[:min(len(source), maxPageText)], "<TITLE")
	}
	_, title, _ = strings.Cut(title[:min(len(title), maxCause)], ">")
	title, _, _ = strings.Cut(title, "<")
	return title
}
