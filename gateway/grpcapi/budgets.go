package grpcapi

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// ListBudgets says how each budget stands.
func (s *Service) ListBudgets(ctx context.Context, r *v1.ListBudgetsRequest) (*v1.ListBudgetsResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ListBudgetsResponse, error) {
		budgets, err := s.admin.Budgets(who, r.By)
		return &v1.ListBudgetsResponse{Budgets: each(budgets, budgetOf)}, err
	})
}

func budgetOf(b admin.Budget) *v1.Budget {
	budget := &v1.Budget{
		Name: b.Name, Tools: b.Tools, Sum: b.Sum, Max: b.Limit.String(), Per: durationOf(time.Duration(b.Per)),
		By: b.By, Over: string(b.Over), Met: uint64(b.Met), Withheld: b.Withheld,
	}
	if b.Use != nil {
		budget.Used, budget.Left, budget.MoreIn = b.Use.Used.String(), b.Use.Left.String(), durationOf(b.Use.MoreIn)
	}
	return budget
}

// ListOverdrafts says which of some calls would overdraw a budget if all were approved.
func (s *Service) ListOverdrafts(ctx context.Context, r *v1.ListOverdraftsRequest) (*v1.ListOverdraftsResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ListOverdraftsResponse, error) {
		overdrafts, err := s.gateway.Overdrafts(ctx, who, r.Ids)
		return &v1.ListOverdraftsResponse{Overdrafts: each(overdrafts, overdraftOf)}, err
	})
}

func overdraftOf(o gateway.Overdraft) *v1.Overdraft {
	return &v1.Overdraft{Id: o.ID, Shortage: o.Shortage}
}
