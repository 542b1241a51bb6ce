// Package frameworks puts real agents through faults, with and without toolgate, and counts the refunds that they make.
//
// An agent is a program with one tool, refund(order_id, amount), which posts its arguments to SHOP_URL. Its model is
// the Chat Completions API at MODEL_URL, and it saves its state in STATE_DIR. It uses toolgate if TOOLGATE_URL is set,
// and otherwise its framework's own approval for an amount over 1,000.
//
// It reads commands on stdin, and answers each with a line on stdout:
//
//	{"do": "start", "run": "r1"}     begin the conversation r1, whose only message is "r1"
//	{"do": "resume", "run": "r1"}    go on from what was saved, and approve whatever the framework has paused
//	{"end": "finished"}              or "paused", "stopped", or "error" with an "error"
package frameworks

import (
	"path/filepath"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

// Program is a row of a table, and the command behind it.
type Program struct {
	Name    string
	Command []string
	// Needs is a program that is missing until make has set this one up.
	Needs string
}

func (p Program) String() string { return p.Name }

// Agents returns one agent for each framework. Like the two below, it works only inside the repository.
func Agents() []Program {
	return []Program{
		python("LangChain", "with_langchain.py"),
		python("LangGraph", "with_langgraph.py"),
		python("OpenAI Agents", "with_openai_agents.py"),
		python("Pydantic AI", "with_pydantic_ai.py"),
		node("LangChain JS", "with-langchain.js"),
		node("LangGraph JS", "with-langgraph.js"),
		node("OpenAI Agents JS", "with-openai-agents.js"),
		node("Vercel AI SDK", "with-ai.js"),
	}
}

// Loops returns the programs that call an empty function which toolgate guards. See Time.
func Loops() []Program {
	return []Program{
		python("python", "loop.py", "toolgate"),
		python("python-async", "loop.py", "toolgate-async"),
		node("typescript", "loop.js"),
	}
}

// DBOSLoops returns the programs that call an empty function in a DBOS workflow.
func DBOSLoops() []Program {
	return []Program{
		python("dbos", "loop.py", "dbos"),
		python("dbos-async", "loop.py", "dbos-async"),
	}
}

func python(name, file string, args ...string) Program {
	script := filepath.Join(checkout.Root(), "bench", "frameworks", "python", file)
	return Program{name, append([]string{e2e.PythonPath(), script}, args...), e2e.PythonPath()}
}

// node's programs are in the SDK's folder, where Node finds the frameworks that the SDK's tests install.
func node(name, file string) Program {
	script := filepath.Join(checkout.Root(), "sdk", "typescript", "bench", file)
	return Program{name, []string{"node", script}, e2e.TypeScriptCompiler()}
}
