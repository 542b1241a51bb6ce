package console

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/ledger"
)

// approvedWait is how long the answer to a form waits to say how its approved calls ended.
const approvedWait = 3 * time.Second

// approveAll approves calls one after another, since the first to be approved gets what room a budget has.
func (d decision) approveAll(ids []string) ([]callOutcome, error) {
	if err := d.checkOverdrafts(ids); err != nil {
		return nil, err
	}
	outcomes := make([]callOutcome, len(ids))
	approved := map[int]gateway.Answer{}
	for i, id := range ids {
		call, changed, err := d.Admin.Approve(d.Context(), d.who, id, d.reason)
		switch {
		case err != nil:
			outcomes[i] = d.outcomeOf(notice{}, err)
		case changed:
			approved[i] = call
		default:
			outcomes[i] = d.outcomeOf(d.alreadyDecided(call, ledger.Approved), nil)
		}
	}
	deadline := time.Now().Add(approvedWait)
	for i, call := range approved {
		outcomes[i] = d.outcomeOf(d.awaitApproved(call, deadline), nil)
	}
	return outcomes, nil
}

// awaitApproved returns the news of an approved call once it has ended, or at the deadline.
func (d decision) awaitApproved(call gateway.Answer, deadline time.Time) notice {
	approved := "is approved by " + call.DecidedBy
	lookup := gateway.Lookup{ID: call.ID, Wait: time.Until(deadline), OnlyViews: true}
	if ended, err := d.Gateway.GetCall(d.Context(), d.who, lookup); err == nil {
		call = ended
	}
	switch call.Status {
	case errors.Succeeded:
		return about(call, fine, approved+", and has succeeded")
	case errors.Pending:
		return about(call, waiting, approved+", and has not ended yet")
	case errors.Unknown:
		return about(call, doubtful, approved+", and got no clear answer. It is now among the unknown outcomes")
	}
	return about(call, bad, approved+", but did not succeed: "+call.Message)
}

// overdraftError stops a form that would overdraw a budget unawares. It has what the page that asks about that shows.
type overdraftError struct {
	IDs        []string
	Overdrafts []gateway.Overdraft
	// Reason and Back are the form's own.
	Reason, Back string
}

func (e *overdraftError) Error() string {
	return fmt.Sprintf("Nothing was approved yet: %d of %d would overdraw a budget.", len(e.Overdrafts), len(e.IDs))
}

// checkOverdrafts requires the form to name, as "warned", each call that would overdraw a budget.
// A card with a warning does that for its call, and the page that asks does it for the rest.
func (d decision) checkOverdrafts(ids []string) error {
	overdrafts, err := d.Gateway.Overdrafts(d.Context(), d.who, ids)
	if err != nil {
		return err
	}
	isNews := func(overdraft gateway.Overdraft) bool { return !slices.Contains(d.PostForm["warned"], overdraft.ID) }
	if !slices.ContainsFunc(overdrafts, isNews) {
		return nil
	}
	return &overdraftError{IDs: ids, Overdrafts: overdrafts, Reason: d.reason, Back: d.PostFormValue("back")}
}

// askToOverdraw answers with the page that asks. The script is told to send the form again, as a browser without it does.
func (c *Console) askToOverdraw(w http.ResponseWriter, v *visit, question *overdraftError) {
	if v.byScript() {
		sendNotice(w, http.StatusConflict, notice{Tone: doubtful, Text: question.Error(), Asks: true})
		return
	}
	c.render(w, http.StatusConflict, "overdraft", c.frameFor(v, page{title: "Overdraw a budget?", data: question}))
}
