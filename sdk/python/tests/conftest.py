import os
import secrets

import pytest
from rig import TOKENS, Model, Server, Shop, Upstream

for variable in list(os.environ):
    if variable.startswith(("TOOLGATE_", "OTEL_")):
        del os.environ[variable]
os.environ |= {
    "no_proxy": "127.0.0.1",
    # The frameworks send no traces, and don't check for updates.
    "DO_NOT_TRACK": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING_V2": "false",
}

TOOLS = """
tools:
  ship:
    description: Ships an order.
    approval: "args.order_id.startsWith('large')"
    input_schema: {type: object, properties: {order_id: {type: string}}, required: [order_id]}
    http: {url: "<shop>/ship"}
  own:
    approval: "args.order_id.startsWith('large')"
    http: {url: "<shop>/own", headers: {Authorization: "Bearer {credentials.shop}"}}
  slow: {http: {url: "<shop>/slow"}}
  lossy: {http: {url: "<shop>/lossy"}}
  catalog: {effect: read, http: {method: POST, url: "<shop>/catalog"}}
"""


@pytest.fixture(scope="session")
def shop():
    shop = Shop()
    with Upstream(shop.answer) as upstream:
        shop.url = upstream.url
        yield shop


@pytest.fixture(scope="session")
def server(tmp_path_factory, shop):
    server = Server(tmp_path_factory.mktemp("gateway"), TOKENS + TOOLS.replace("<shop>", shop.url))
    yield server
    server.kill()


@pytest.fixture
def own_server(tmp_path, shop):
    """A gateway that the test may kill."""
    server = Server(tmp_path, TOKENS + TOOLS.replace("<shop>", shop.url))
    yield server
    server.kill()


@pytest.fixture
def gate(server):
    return server.gate()


@pytest.fixture
def name():
    """A name for a tool, a run or an order, which no other test has."""
    return "t" + secrets.token_hex(6)


@pytest.fixture
def model():
    model = Model()
    with Upstream(model.answer) as upstream:
        model.upstream, model.url = upstream, upstream.url
        yield model
