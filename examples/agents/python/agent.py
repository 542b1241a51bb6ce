"""An agent on Anthropic's Messages API, with only the standard library: MODEL=... python3 agent.py "the task" """

import json
import os
import sys
import time
import uuid
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TOOLGATE = os.environ.get("TOOLGATE_URL", "http://127.0.0.1:7420")
ANTHROPIC = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
RUN = {"run": os.environ.get("RUN", str(uuid.uuid4())), "format": "anthropic"}

JSON = dict[str, Any]


def fetch(url: str, headers: dict[str, str], body: JSON | None = None) -> Any:
    data = json.dumps(body).encode() if body else None
    with urlopen(Request(url, data, {"Content-Type": "application/json", **headers}), timeout=600) as response:
        return json.load(response)


def toolgate(path: str, body: JSON | None = None) -> Any:
    try:
        return fetch(f"{TOOLGATE}/v1/{path}", {"Authorization": "Bearer " + os.environ["TOOLGATE_TOKEN"]}, body)
    except HTTPError as error:
        sys.exit(f"toolgate: {error.code} {error.read().decode()}")


def ask(messages: list[JSON], tools: list[JSON]) -> JSON:
    """Appends the model's reply, and returns how the call ended."""
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    body = {"model": os.environ["MODEL"], "max_tokens": 4096, "messages": messages, "tools": tools}
    try:
        reply = fetch(f"{ANTHROPIC}/v1/messages", headers, body)
    except HTTPError as error:
        text = error.read().decode(errors="replace")
        return {"error": {"status": error.code, "headers": dict(error.headers), "body": text}}
    except (OSError, HTTPException) as error:
        return {"error": {"body": str(error)}}
    messages.append({"role": "assistant", "content": reply["content"]})
    print(*(block["text"] for block in reply["content"] if block["type"] == "text"))
    return {"stop_reason": reply["stop_reason"]}


def execute(message: JSON) -> Any:
    """Runs the message's tool calls, and returns their results. Under one key, asking again repeats nothing."""
    turn = {**RUN, "message": message, "idempotency_key": str(uuid.uuid4())}
    while (answer := toolgate("turns:execute", turn))["next"] == "wait":
        for call in answer["calls"]:
            while call["status"] == "pending":  # it awaits approval
                call = toolgate(f"calls/{call['id']}?wait=60s")
    if answer["next"] == "stop":
        sys.exit(answer.get("handover") or answer["summary"])
    return answer["messages"]


def main(task: str) -> None:
    tools = toolgate("tools?format=anthropic")["tools"]
    messages = [{"role": "user", "content": task}]
    while True:
        outcome = ask(messages, tools)
        if outcome.get("stop_reason") == "tool_use":
            messages += execute(messages[-1])
            continue
        plan = toolgate("turns:recover", {**RUN, "messages": messages, **outcome})
        if plan["action"] == "proceed":
            return
        if plan["action"] == "stop":
            sys.exit(plan.get("handover") or plan["reason"])
        time.sleep(float(plan.get("retry_after", "0s").rstrip("s")))
        messages = plan["messages"]


main(sys.argv[1])
