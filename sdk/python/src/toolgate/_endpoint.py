"""Finds the gateway and its token, as the `toolgate` command does."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ._errors import GatewayError, JSONObject, Unreachable, log


@dataclass(frozen=True)
class Endpoint:
    """A gateway, and how to talk to it. What is empty has not been found yet."""

    url: str
    token: str = field(repr=False)
    ca: str
    client_cert: str


class Finder:
    """Fills in what the program left out, from the environment and then from the local gateway's data folder."""

    def __init__(self, given: Endpoint) -> None:
        self._given = given
        self._found = False
        self._started = False
        self._checked: JSONObject | None = None

    def find(self) -> Endpoint:
        try:
            endpoint = self._look()
        except GatewayError as error:
            if self._found:  # the settings were right once, so the gateway is only away
                raise Unreachable(str(error)) from error
            raise
        self._found = True
        return endpoint

    def _look(self) -> Endpoint:
        url = (self._given.url or _variable("TOOLGATE_URL")).rstrip("/")
        if url and "://" not in url:
            url = "http://" + url
        token = self._given.token.strip() or _variable("TOOLGATE_TOKEN")
        ca = self._given.ca or _variable("TOOLGATE_CA")
        client_cert = self._given.client_cert or _variable("TOOLGATE_CLIENT_CERT")
        if url and token:
            return Endpoint(url, token, ca, client_cert)

        folder = _data_folder()
        server = _running_server(folder) if url else self._local_server(folder)
        if server is None or (url and url != server["url"]):  # the folder's token goes to the folder's server alone
            raise GatewayError(f"set TOOLGATE_TOKEN to a token for {url}")
        return Endpoint(server["url"], token or _agent_token(folder), ca or server.get("cert", ""), client_cert)

    def _local_server(self, folder: Path) -> JSONObject:
        server = _running_server(folder)
        # Someone else's gateway is not replaced while it restarts: ours might have another configuration.
        if server is None and (self._started or not self._found):
            self._started = _start()
            server = _running_server(folder)
        elif server is not None and server != self._checked:
            _check_configuration(server)
        if server is None:
            raise Unreachable(f"no gateway runs on {folder}{_how_to_start()}, or set TOOLGATE_URL")
        self._checked = server
        return server


def _check_configuration(server: JSONObject) -> None:
    """Has `toolgate start` fail or warn if the running gateway does not use this program's configuration."""
    if _start():
        return
    if _variable("TOOLGATE_CONFIG") or Path("toolgate.yaml").exists():
        log.warning(
            "toolgate is not on the PATH to check this program's configuration; the gateway was started with %s",
            server.get("config", "none"),
        )


def _how_to_start() -> str:
    if shutil.which("toolgate") is None:
        return ", and toolgate is not on the PATH to start one; add its folder to the PATH"
    return '; start one with "toolgate serve"'


def _start() -> bool:
    """Runs `toolgate start`, and returns false if the command is not on the path."""
    binary = shutil.which("toolgate")
    if binary is None:
        return False
    command = subprocess.run([binary, "start"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if command.returncode != 0:
        raise GatewayError(f'"toolgate start" failed: {command.stderr.strip()}')
    if command.stderr:  # as when it does not use the configuration in this folder
        log.warning("%s", command.stderr.strip())
    return True


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _data_folder() -> Path:
    if _variable("TOOLGATE_DATA"):
        return Path(_variable("TOOLGATE_DATA"))
    shared = Path(_variable("XDG_DATA_HOME"))
    if not shared.is_absolute():
        shared = Path.home() / ("Library/Application Support" if sys.platform == "darwin" else ".local/share")
    return shared / "toolgate"


def _running_server(folder: Path) -> JSONObject | None:
    """A server holds a lock on its file, so the address that a killed one left behind is never sent a token."""
    path = folder / "server.json"
    if sys.platform == "win32" or not path.exists():
        return None
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            with suppress(ValueError):  # it is empty or half written while the server starts
                return dict(json.load(file))
    return None


def _agent_token(folder: Path) -> str:
    try:
        return (folder / "agent.token").read_text().strip()
    except OSError as error:
        raise GatewayError(f"set TOOLGATE_TOKEN to one of the gateway's tokens: {error}") from None
