# The REST routes. grpc-gateway, the OpenAPI document and the Go client all read this file.
type: google.api.Service
config_version: 3
http:
  rules:
    - {selector: toolgate.v1.CallService.CallTool, post: "/v1/calls", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.CallBatch, post: "/v1/calls:batch", body: "*"}
    - {selector: toolgate.v1.CallService.PreviewCall, post: "/v1/calls:preview", body: "*"}
    - {selector: toolgate.v1.CallService.BeginCall, post: "/v1/calls:begin", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.ExtendCall, post: "/v1/calls/{id}:extend", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.FinishCall, post: "/v1/calls/{id}:finish", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.GetCall, get: "/v1/calls/{id}", response_body: call}
    - {selector: toolgate.v1.CallService.ListCalls, get: "/v1/calls"}
    - {selector: toolgate.v1.CallService.ResolveCall, post: "/v1/calls/{id}:resolve", body: "*"}
    - {selector: toolgate.v1.CallService.ReconcileCall, post: "/v1/calls/{id}:reconcile", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.CancelCall, post: "/v1/calls/{id}:cancel", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.ApproveCall, post: "/v1/calls/{id}:approve", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.ListOverdrafts, post: "/v1/calls:overdrafts", body: "*"}
    - {selector: toolgate.v1.CallService.DenyCall, post: "/v1/calls/{id}:deny", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.LiftDenial, post: "/v1/calls/{id}:lift", body: "*", response_body: call}
    - {selector: toolgate.v1.CallService.AcknowledgeCall, post: "/v1/calls/{id}:acknowledge", body: "*"}
    - {selector: toolgate.v1.CallService.EraseCall, post: "/v1/calls/{id}:erase", body: "*"}

    - {selector: toolgate.v1.ToolService.ListTools, get: "/v1/tools"}
    - {selector: toolgate.v1.ToolService.GetTool, get: "/v1/tools/{name}", response_body: tool}
    - {selector: toolgate.v1.ToolService.PutTool, put: "/v1/tools/{name}", body: "definition", response_body: tool}
    - {selector: toolgate.v1.ToolService.DeleteTool, delete: "/v1/tools/{name}"}
    - {selector: toolgate.v1.ToolService.PauseTool, post: "/v1/tools/{name}:pause", body: "*", response_body: tool}
    - {selector: toolgate.v1.ToolService.ResumeTool, post: "/v1/tools/{name}:resume", body: "*", response_body: tool}
    - {selector: toolgate.v1.ToolService.SetBreaker, post: "/v1/tools/{name}:breaker", body: "*", response_body: tool}

    - {selector: toolgate.v1.RunService.GetRun, get: "/v1/runs/{run=**}", response_body: run}
    - {selector: toolgate.v1.RunService.ListRuns, get: "/v1/runs"}
    - {selector: toolgate.v1.RunService.ResumeRun, post: "/v1/runs/{run=**}:resume", body: "*", response_body: run}

    - {selector: toolgate.v1.TurnService.ExecuteTurn, post: "/v1/turns:execute", body: "*"}
    - {selector: toolgate.v1.TurnService.RecoverTurn, post: "/v1/turns:recover", body: "*"}

    - {selector: toolgate.v1.LedgerService.ListEntries, get: "/v1/ledger"}
    - {selector: toolgate.v1.LedgerService.ListHeads, get: "/v1/ledger/heads"}
    - {selector: toolgate.v1.LedgerService.VerifyLedger, post: "/v1/ledger:verify", body: "*"}
    - {selector: toolgate.v1.LedgerService.EraseUser, post: "/v1/ledger:erase", body: "*"}
    - {selector: toolgate.v1.LedgerService.ExportLedger, get: "/v1/ledger:export"}

    - {selector: toolgate.v1.AdminService.GetStatus, get: "/v1/status"}
    - {selector: toolgate.v1.AdminService.ListBudgets, get: "/v1/budgets"}
    - {selector: toolgate.v1.AdminService.CreateToken, post: "/v1/tokens", body: "*"}
    - {selector: toolgate.v1.AdminService.ListTokens, get: "/v1/tokens"}
    - {selector: toolgate.v1.AdminService.RevokeToken, delete: "/v1/tokens/{token}"}
    - {selector: toolgate.v1.AdminService.Backup, post: "/v1/backup", body: "*"}
    - {selector: toolgate.v1.AdminService.CreateConsoleLink, post: "/v1/console-links", body: "*"}
