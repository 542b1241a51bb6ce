"""Runs the manual's Python examples."""

from types import SimpleNamespace

import pytest
from agents_under_test import agents_model, chat_model, pydantic_model
from langgraph.checkpoint.memory import InMemorySaver
from rig import AGENT, examples


@pytest.fixture
def names(own_server, monkeypatch):
    """What the examples take for granted."""
    monkeypatch.setenv("TOOLGATE_URL", own_server.url)
    monkeypatch.setenv("TOOLGATE_TOKEN", AGENT)
    paid = []
    bank = SimpleNamespace(paid=paid, refund=lambda order_id, amount, **_: paid.append(amount) or {"paid": amount})
    return {"bank": bank, "checkpointer": InMemorySaver()}


def test_the_readme(names, capsys):
    (example,) = examples("README.md")
    exec(example, {})
    paid, told = capsys.readouterr().out.splitlines()
    assert (paid, told[:34]) == ("paying 500", "REPLAN: refund was not run again, ")


def test_the_page_on_function_tools(names, model):
    first, *agents = examples("docs/functions.md")
    exec(first, names)
    for amount, (example, connect) in enumerate(
        zip(agents, [chat_model, agents_model, pydantic_model], strict=True), 1
    ):
        model.turns = [[("refund", {"order_id": "o_1", "amount": amount})]]
        exec(example, names | {"model": connect(model)})
    assert names["bank"].paid == [500, 1, 2, 3]
