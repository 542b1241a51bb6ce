package settings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// Over is what becomes of a call that its budget has no room for.
type Over string

// The choices.
const (
	Refuse  Over = "refuse"
	Wait    Over = "wait"
	Approve Over = "approve"
)

// MaxBudgets bounds the work of one call, and the locks of one transaction.
const MaxBudgets = 200

// BudgetDefinition is a budget as an operator writes it.
type BudgetDefinition struct {
	Tools []string `json:"tools"`
	// Sum is CEL for a call's amount, or for a list of amounts. With none, each call counts as one.
	Sum string         `json:"sum"`
	Max float64        `json:"max"`
	Per tools.Duration `json:"per"`
	// By is CEL that gives each of its values a budget of its own.
	By   string `json:"by"`
	Over Over   `json:"over"`
}

// Budget bounds what the calls to some tools may add up to, over a sliding window.
type Budget struct {
	Name string
	BudgetDefinition
	Limit  idempotency.Amount
	Window time.Duration

	sum, by *tools.Formula
}

var budgetName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// CompileBudget checks a definition and fills in its defaults. An error is a *tools.SettingError.
func CompileBudget(name string, def BudgetDefinition) (b *Budget, err error) {
	if err := def.check(name); err != nil {
		return nil, err
	}
	def.Over = cmp.Or(def.Over, Refuse)
	b = &Budget{Name: name, BudgetDefinition: def, Limit: idempotency.AmountOf(def.Max), Window: time.Duration(def.Per)}
	b.sum, err = tools.CompileFormula(def.Sum)
	if b.sum != nil && !b.sum.MayGiveNumbers() {
		err = errors.New("must give a number, or a list of them")
	}
	if err != nil {
		return nil, tools.Under(err, "sum")
	}
	b.by, err = tools.CompileFormula(def.By)
	return b, tools.Under(err, "by")
}

func (d *BudgetDefinition) check(name string) error {
	switch per := time.Duration(d.Per); {
	case !budgetName.MatchString(name):
		return tools.Under(errors.New("a budget's name is 1 to 64 letters, digits, dots, _ or -"))
	case len(d.Tools) == 0:
		return tools.Under(errors.New(`is missing: list names or globs, or "*" for all`), "tools")
	case !(d.Max > 0 && d.Max <= idempotency.MaxAmount): // which a NaN fails too
		return tools.Under(fmt.Errorf("must be more than 0, and at most %.0f", idempotency.MaxAmount), "max")
	case d.Sum == "" && d.Max < 1:
		return tools.Under(errors.New("must be at least 1, since it counts calls; make per longer instead"), "max")
	case per < time.Millisecond || per > errors.MaxWait:
		return tools.Under(errors.New("must be a time from 1ms to 366d, such as 24h"), "per")
	}
	return tools.OneOf("over", d.Over, Refuse, Wait, Approve)
}

// Covers reports whether the calls to a tool come under the budget. read_result reaches no upstream.
// No change of name takes a tool out of a budget, so its former names count too.
func (b *Budget) Covers(tool *tools.Tool, formerNames ...string) bool {
	if tool.Source == tools.BuiltinSource {
		return false
	}
	isListed := func(name string) bool { return tools.Match(b.Tools, name) }
	return slices.ContainsFunc(tool.KnownNames(), isListed) || slices.ContainsFunc(formerNames, isListed)
}

// BudgetsOf returns the budgets that cover a tool.
func (s *Snapshot) BudgetsOf(tool *tools.Tool) (covering []*Budget) {
	if len(s.Budgets) == 0 {
		return nil
	}
	formerNames := s.HistoryOf(tool).Was
	for _, budget := range s.Budgets {
		if budget.Covers(tool, formerNames...) {
			covering = append(covering, budget)
		}
	}
	return covering
}

// LongestBudgetWindow is zero if there are no budgets.
func (c *Config) LongestBudgetWindow() (longest time.Duration) {
	for _, budget := range c.Budgets {
		longest = max(longest, budget.Window)
	}
	return longest
}

// ArgumentsError is an error of Measure's that other arguments could mend.
type ArgumentsError struct{ error }

// Measure returns a call's amount, and its value of `by`. An error says why no window can ever hold the call.
func (b *Budget) Measure(tool *tools.Tool, call *tools.Call) (amount idempotency.Amount, by string, err error) {
	explain := func(formula *tools.Formula, failure error, format, source string) error {
		explained := fmt.Errorf(format, source, call.Excerpt(failure, 160))
		if formula.BlamesArguments(failure, tool, call) {
			return ArgumentsError{explained}
		}
		return explained
	}
	if b.by != nil {
		by, err = b.by.Text(call)
	}
	if err != nil {
		return 0, "", explain(b.by, err, "it is kept by %s, and %s", b.By)
	}
	if b.sum == nil {
		return idempotency.One, by, nil
	}
	numbers, err := b.sum.Numbers(call)
	switch {
	case err != nil:
		return 0, "", explain(b.sum, err, "%s can't be worked out for this call (%s)", b.Sum)
	case b.reveals(tool, call, numbers):
		return 0, "", fmt.Errorf("%s reads a sensitive argument, %s", b.Sum, sumsAreShown)
	}
	amount, err = b.addUp(numbers)
	return amount, by, err
}

// ReadBy returns a value of `by` that a person typed as Measure would give it, and whether it names a tally.
func (b *Budget) ReadBy(typed string) (by string, ok bool) {
	if b.by == nil {
		return "", true
	}
	by = b.by.ReadText(typed)
	return by, by != ""
}

// IsByArgument reports whether the values of `by` come from calls' arguments.
func (b *Budget) IsByArgument() bool { return b.by.ReadsArguments() }

// IsByShownArgument is IsByArgument for a budget that reads none of a tool's sensitive arguments.
func (b *Budget) IsByShownArgument(tool *tools.Tool) bool {
	return b.IsByArgument() && !b.by.MayReadSensitive(tool)
}

func (b *Budget) addUp(numbers []float64) (total idempotency.Amount, err error) {
	for _, number := range numbers {
		switch {
		case !(number >= 0):
			return 0, fmt.Errorf("%s must be 0 or more", b.Sum)
		case number > b.Max || idempotency.AmountOf(number) > b.Limit-total:
			return 0, fmt.Errorf("it allows %v per %v, and this call alone is more", b.Limit, b.Per)
		}
		total += idempotency.AmountOf(number)
	}
	return total, nil
}

const sumsAreShown = "but a budget stores and shows its sums; an operator must sum something else, or not mark it sensitive"

// reveals reports whether a call's amount would be another without its sensitive values.
func (b *Budget) reveals(tool *tools.Tool, call *tools.Call, numbers []float64) bool {
	if len(tool.Sensitive) == 0 {
		return false
	}
	masked := tools.MaskValues(call.Tree, tool.Sensitive)
	without, err := b.sum.Numbers(call.WithArguments(masked))
	return err != nil || !slices.Equal(without, numbers)
}

// CheckAgainst returns an error if the budget would refuse every call to a tool, because it sums a sensitive argument.
func (b *Budget) CheckAgainst(tool *tools.Tool) error {
	if b.sum == nil || !b.Covers(tool) || !slices.Contains(tool.Sensitive, b.sum.Argument()) {
		return nil
	}
	return fmt.Errorf("%s is sensitive in %s, %s", b.Sum, tool.Name, sumsAreShown)
}

// Warnings lists the arguments that the budget reads, but that its tools do not seem to have. Each is a *tools.SettingError.
func (b *Budget) Warnings(all []*tools.Tool) []error {
	covered := slices.DeleteFunc(slices.Clone(all), func(tool *tools.Tool) bool { return !b.Covers(tool) })
	return slices.Concat(unreadable("sum", b.sum, covered), unreadable("by", b.by, covered))
}

// unreadable lets a longer formula read what only some of its tools have, since it may test for that with has().
func unreadable(setting string, formula *tools.Formula, covered []*tools.Tool) (warnings []error) {
	for _, name := range formula.Arguments() {
		var faults []error
		for _, tool := range covered {
			if err := tool.CheckReadable(name); err != nil {
				faults = append(faults, fmt.Errorf("for %s, %w", tool.Name, err))
			}
		}
		if len(faults) > 0 && (len(faults) == len(covered) || formula.Argument() == name) {
			warnings = append(warnings, tools.Under(faults[0], setting))
		}
	}
	return warnings
}
