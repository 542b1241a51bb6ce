"""Guards an agent's functions with the toolgate gateway, so that a write never runs twice.

The adapters are in `toolgate.langchain`, `toolgate.openai_agents` and `toolgate.pydantic_ai`.
"""

from ._errors import CallError, GatewayError, NotApplied
from ._gateway import Gateway
from ._hosted import HostedTool
from ._scope import Call, current_call

__all__ = ["Call", "CallError", "Gateway", "GatewayError", "HostedTool", "NotApplied", "current_call"]
