"""What the agents share: their tool, and the commands that the Go package describes."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests

from toolgate import Gateway

GUARDED = "TOOLGATE_URL" in os.environ
MODEL_URL = os.environ["MODEL_URL"]
STATE_DIR = Path(os.environ["STATE_DIR"])
APPROVAL_OVER = 1000

gate = Gateway()


def refund(order_id: str, amount: int) -> Any:
    """Refunds part of an order."""
    response = requests.post(os.environ["SHOP_URL"], json={"order_id": order_id, "amount": amount}, timeout=60)
    response.raise_for_status()
    return response.json()


def serve(start: Callable[[str], str], resume: Callable[[str], str]) -> None:
    """Answers commands until stdin ends. Each function takes a run's name, and returns how the run ended."""
    for line in sys.stdin:
        command = json.loads(line)
        play = start if command["do"] == "start" else resume
        try:
            answer = {"end": play(command["run"])}
        except Exception as error:
            answer = {"end": "error", "error": repr(error)}
        print(json.dumps(answer), flush=True)
