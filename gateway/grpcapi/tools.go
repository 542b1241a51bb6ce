package grpcapi

import (
	"context"
	"sort"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
	"github.com/toolgate/toolgate/tools"
)

// ListTools lists tools. A page's token is the name that it starts from.
func (s *Service) ListTools(ctx context.Context, r *v1.ListToolsRequest) (*v1.ListToolsResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ListToolsResponse, error) {
		if r.PageSize < 0 {
			return nil, invalid("page_size is negative")
		}
		found, translate := tools.Search(s.gateway.AllTools(who), r.Q), s.withHealth
		if who.MayAudit() != nil { // An agent's list is for its model.
			found = tools.ForModels(found)
		}
		if r.Format != "" {
			found = tools.Search(tools.ForModels(s.gateway.Tools(who)), r.Q)
			format, err := tools.ParseFormat(r.Format)
			if err != nil {
				return nil, invalid("%v", err)
			}
			// A caller who asks for pages of a size that fits is choosing among the tools.
			if most := format.MaxTools(); most > 0 && len(found) > most && (r.PageSize == 0 || int(r.PageSize) > most) {
				return nil, invalid("there are %d tools, and the %s format takes at most %d: find some with q, "+
					"or give the token or the upstream fewer", len(found), format, most)
			}
			translate = func(t *tools.Tool) *v1.Tool {
				return &v1.Tool{Name: t.Name, Declaration: string(t.Declaration(format))}
			}
		}
		page, next := pageOf(found, r.PageToken, int(r.PageSize))
		return &v1.ListToolsResponse{Tools: each(page, translate), NextPageToken: next}, nil
	})
}

func pageOf(all []*tools.Tool, from string, size int) (page []*tools.Tool, next string) {
	if size == 0 || size > admin.MaxPage {
		size = admin.MaxPage
	}
	start := sort.Search(len(all), func(i int) bool { return all[i].Name >= from })
	page = all[start:]
	if len(page) > size {
		return page[:size], page[size].Name
	}
	return page, ""
}

// ToolOf translates a tool, without its definition and its health.
func ToolOf(t *tools.Tool) *v1.Tool {
	return &v1.Tool{
		Name: t.Name, Description: t.Description, Effect: effects.value(t.Effect), Source: t.Source,
		InputSchema: string(t.Schema()), OutputSchema: string(t.OutputSchema), IsFunction: t.Function != nil,
	}
}

func (s *Service) withHealth(t *tools.Tool) *v1.Tool {
	tool, health := ToolOf(t), s.admin.Health(t)
	tool.Paused, tool.Breaker, tool.OpenUntil = health.Paused, breakers.value(health.Breaker), timestampOf(health.OpenUntil)
	return tool
}

// showTool leaves out the definition for an agent, since it describes the upstream.
func (s *Service) showTool(who *auth.Principal, name string) (*v1.Tool, error) {
	tool, err := s.gateway.Tool(who, name)
	if err != nil {
		return nil, err
	}
	shown := s.withHealth(tool)
	if who.MayAudit() == nil {
		shown.Definition = string(tool.Shown())
	}
	return shown, nil
}

// toolAfterChange returns the changed tool, and passes on the change's error. It returns only the name
// if that stands for many tools, or for one that the token may not see.
func (s *Service) toolAfterChange(who *auth.Principal, name string, err error) (*v1.Tool, error) {
	if tool, _ := s.showTool(who, name); tool != nil {
		return tool, err
	}
	return &v1.Tool{Name: name}, err
}

// GetTool returns one tool.
func (s *Service) GetTool(ctx context.Context, r *v1.GetToolRequest) (*v1.GetToolResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.GetToolResponse, error) {
		tool, err := s.showTool(who, r.Name)
		return &v1.GetToolResponse{Tool: tool}, err
	})
}

// PutTool registers a tool.
func (s *Service) PutTool(ctx context.Context, r *v1.PutToolRequest) (*v1.PutToolResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.PutToolResponse, error) {
		_, err := s.admin.PutTool(ctx, who, r.Name, r.Definition, r.Reason)
		tool, err := s.toolAfterChange(who, r.Name, err)
		return &v1.PutToolResponse{Tool: tool}, err
	})
}

// DeleteTool removes a registered tool.
func (s *Service) DeleteTool(ctx context.Context, r *v1.DeleteToolRequest) (*v1.DeleteToolResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.DeleteToolResponse, error) {
		return &v1.DeleteToolResponse{}, s.admin.DeleteTool(ctx, who, r.Name, r.Reason)
	})
}

// PauseTool pauses a tool.
func (s *Service) PauseTool(ctx context.Context, r *v1.PauseToolRequest) (*v1.PauseToolResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.PauseToolResponse, error) {
		tool, err := s.toolAfterChange(who, r.Name, s.admin.SetPaused(ctx, who, r.Name, true, r.Reason))
		tool.Paused = true
		return &v1.PauseToolResponse{Tool: tool}, err
	})
}

// ResumeTool ends a pause.
func (s *Service) ResumeTool(ctx context.Context, r *v1.ResumeToolRequest) (*v1.ResumeToolResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.ResumeToolResponse, error) {
		tool, err := s.toolAfterChange(who, r.Name, s.admin.SetPaused(ctx, who, r.Name, false, r.Reason))
		return &v1.ResumeToolResponse{Tool: tool}, err
	})
}

// SetBreaker opens or resets a breaker.
func (s *Service) SetBreaker(ctx context.Context, r *v1.SetBreakerRequest) (*v1.SetBreakerResponse, error) {
	return serve(ctx, s, func(who *auth.Principal) (*v1.SetBreakerResponse, error) {
		open := r.Action == v1.BreakerAction_BREAKER_ACTION_OPEN
		if !open && r.Action != v1.BreakerAction_BREAKER_ACTION_RESET {
			return nil, invalid("action must be open or reset")
		}
		tool, err := s.toolAfterChange(who, r.Name, s.admin.SetBreaker(ctx, who, r.Name, open, r.Reason))
		return &v1.SetBreakerResponse{Tool: tool}, err
	})
}
