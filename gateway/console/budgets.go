package console

import "github.com/toolgate/toolgate/gateway/admin"

type budgetList struct {
	By      string
	Budgets []admin.Budget
}

func (c *Console) budgets(v *visit) (page, error) {
	by := v.field("by")
	budgets, err := c.Admin.Budgets(v.who, by)
	return page{"budgets", "budgets", "Budgets", budgetList{by, budgets}}, err
}
