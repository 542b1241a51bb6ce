"""Installing the package, and finding the gateway."""

import os
import re
import shutil
import subprocess
import sys
import venv

import pytest
from rig import AGENT, BINARY, CHECKOUT, Server, examples, refusal

from toolgate import Gateway, GatewayError

PACKAGE = CHECKOUT / "sdk" / "python"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def from_a_built_package(checkout, _):
    """Builds the source archive, and the wheel from that."""
    run(sys.executable, "-m", "uv", "build", "--no-build-isolation", "--out-dir", checkout / "dist", PACKAGE)
    return 'pip install "$CHECKOUT"/dist/*.whl'


def from_a_checkout(_, commands):
    return commands[0]


def from_a_git_url(checkout, commands):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "The SDK"]):
        run(*git, *command)
    return commands[1]


@pytest.fixture
def desk(tmp_path):
    """The environment of a user who has the binary, and no gateway yet."""
    home = tmp_path / "home"
    (home / "bin").mkdir(parents=True)
    (home / "bin" / "toolgate").symlink_to(BINARY)
    any_port = "127.0.0.1:0"
    env = {"HOME": str(home), "PATH": str(home / "bin"), "TOOLGATE_HTTP": any_port, "TOOLGATE_GRPC": any_port}
    yield env
    subprocess.run([BINARY, "stop"], env=env, capture_output=True)


@pytest.mark.parametrize("source", [from_a_built_package, from_a_checkout, from_a_git_url])
def test_it_installs_into_an_empty_environment_and_its_example_runs(tmp_path, desk, source):
    *installs, example = examples("docs/functions.md", "sh")[0].splitlines()
    checkout, programs = tmp_path / "checkout", tmp_path / "venv" / "bin"
    for folder in ("sdk/python", "examples/functions"):
        shutil.copytree(CHECKOUT / folder, checkout / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    venv.create(programs.parent, symlinks=True)
    names = {"CHECKOUT": str(checkout), "REPOSITORY_URL": checkout.as_uri()}

    # The tests' own pip does the work, since making another for each environment is slow.
    pins = CHECKOUT / "dev" / "python" / "requirements.txt"
    pip = f'pip() {{ "{sys.executable}" -m pip --python "{programs}/python" "$@" --no-compile -c "{pins}"; }}\n'
    run("sh", "-c", pip + source(checkout, installs), env=os.environ | names)

    path = {"PATH": f"{programs}:{desk['PATH']}"}
    output = run("/bin/sh", "-c", example, env=desk | names | path, cwd=tmp_path).stdout
    assert re.findall(r"paying (\d+)", output) == ["500", "700"]
    assert "already ran" in output and output.count("STOP") == 2
    assert list(tmp_path.glob("venv/lib/*/site-packages/toolgate/py.typed"))


def test_it_says_when_the_gateway_ignores_a_configuration(tmp_path, desk):
    (tmp_path / "toolgate.yaml").write_text("tools: {}\n")
    program = [sys.executable, "-c", "import toolgate; toolgate.Gateway().tools()"]
    for _ in ("starting", "connecting"):
        assert run(*program, env=desk, cwd=tmp_path).stderr.count("toolgate.yaml in this folder") == 1
    assert "not on the PATH to check" in run(*program, env=desk | {"PATH": os.devnull}, cwd=tmp_path).stderr
    assert run(*program, env=desk, cwd=desk["HOME"]).stderr == ""


def test_it_refuses_a_gateway_that_comes_back_with_another_configuration(tmp_path, desk, monkeypatch, name):
    ours, theirs = tmp_path / "ours.yaml", tmp_path / "theirs.yaml"
    ours.touch()
    theirs.touch()
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    for variable, value in (desk | {"TOOLGATE_CONFIG": str(ours)}).items():
        monkeypatch.setenv(variable, value)
    pay = Gateway(patience=0.5).tool(name=name)(lambda amount: amount)
    assert pay(1) == 1
    run(BINARY, "stop")
    run(BINARY, "start", "--config", theirs)
    assert f"uses {theirs}" in str(refusal(pay, 2).__cause__)
    with pytest.raises(GatewayError, match="was not started with"):
        Gateway().tools()


def test_it_says_when_it_has_no_binary_to_start(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLGATE_DATA", str(tmp_path))
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(GatewayError, match="toolgate is not on the PATH"):
        Gateway(patience=0).tools()


@pytest.fixture
def local(tmp_path, monkeypatch):
    """A gateway with its default tokens, on the data folder of a user who has no binary on the PATH."""
    server = Server(tmp_path, "tools: {}\n")
    monkeypatch.setenv("TOOLGATE_DATA", str(server.data))
    monkeypatch.setenv("PATH", os.devnull)
    yield server
    server.kill()


def test_it_finds_the_local_gateway_while_that_runs(local, name):
    pay = Gateway(patience=0.1).tool(name=name)(lambda amount: amount)
    assert pay(1) == 1
    local.kill()
    assert "no gateway runs" in str(refusal(pay, 2).__cause__)
    local.start()
    assert pay(2) == 2


def test_the_local_token_goes_to_no_other_address(local, server):
    assert Gateway(local.url).tools() is not None
    with pytest.raises(GatewayError, match="set TOOLGATE_TOKEN"):
        Gateway(server.url).tools()


def test_tls_needs_a_trusted_certificate(tmp_path, name):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    subject = ["-subj", "/CN=toolgate", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, *subject)
    server = Server(tmp_path, flags=["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert])
    both = tmp_path / "both.pem"
    both.write_text(cert.read_text() + key.read_text())
    try:
        assert server.gate(ca=cert, client_cert=both).tool(name=name)(lambda: "paid")() == "paid"
        with pytest.raises(GatewayError, match="TOOLGATE_CA"):
            Gateway(server.url, AGENT).tools()
    finally:
        server.kill()
