"""Real Redis, MongoDB and OpenSearch on loopback, each as a URL. `.ci/servers` installs them."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from .servers import IS_ROOT, NotInstalled, free_port

INSTALLED = Path(__file__).parents[1] / ".venv" / "servers"


def _program(name):
    folders = [os.environ.get("PATH", ""), *map(str, sorted(INSTALLED.glob("*/bin")))]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found)
    raise NotInstalled(f"{name} is not installed (run .ci/servers)")


@contextlib.contextmanager
def _running(command, folder, knock, **options):
    """A process, from when `knock` first raises no OSError."""
    log = Path(folder, "output")
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + 170
        while True:
            with contextlib.suppress(OSError):
                knock().close()
                break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.05)
        yield
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def redis():
    program, port, password = _program("redis-server"), free_port(), os.urandom(16).hex()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory(prefix="relbuilder-redis-") as folder,
        _running(
            [*command, "--requirepass", password],
            folder,
            lambda: socket.create_connection(("127.0.0.1", port)),
        ),
    ):
        yield f"redis://:{password}@127.0.0.1:{port}"


@contextlib.contextmanager
def mongodb():
    program, port = _program("mongod"), free_port()
    command = [program, "--dbpath=.", "--bind_ip=127.0.0.1", f"--port={port}", "--nounixsocket"]
    with (
        tempfile.TemporaryDirectory(prefix="relbuilder-mongodb-") as folder,
        _running(
            [*command, "--wiredTigerCacheSizeGB=1", "--setParameter=enableTestCommands=1"],
            folder,
            lambda: socket.create_connection(("127.0.0.1", port)),
        ),
    ):
        yield f"mongodb://127.0.0.1:{port}"


@contextlib.contextmanager
def opensearch():
    """It is laid out as conda-forge's package has it."""
    prefix, port = _program("opensearch").parents[1], free_port()
    home = prefix / "libexec" / "opensearch"
    (home / "plugins").mkdir(exist_ok=True)
    # OpenSearch refuses to run as root.
    owner = "nobody" if IS_ROOT else None
    with tempfile.TemporaryDirectory(prefix="relbuilder-opensearch-") as folder:
        config = Path(shutil.copytree(home / "config", Path(folder, "config")))
        options = config / "jvm.options"
        options.write_text(options.read_text().replace("logs/", f"{folder}/"))
        for path in [folder, *Path(folder).rglob("*")] if owner else ():
            shutil.chown(path, owner)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": f"{folder}/data",
            "path.logs": f"{folder}/logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": folder,
        }
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with _running(
            [home / "bin" / "opensearch", *(f"-E{x}={y}" for x, y in settings.items())],
            folder,
            lambda: direct.open(f"http://127.0.0.1:{port}/_cluster/health?wait_for_status=yellow"),
            env=environment,
            user=owner,
        ):
            yield f"opensearch://127.0.0.1:{port}"
