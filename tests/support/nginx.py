"""The real nginx as a reverse proxy, on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.ports import ReservedPort
from tests.support.waiting import wait_until


class Nginx:
    """Serves `url` inside a `with` block. `settings` go beside proxy_pass, and may use the zones `each` and `open`."""

    def __init__(self, target: str, settings: str = "", requests_a_second: int = 1000) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="nginx-")
        self._port = ReservedPort()
        self.url = f"http://{self._port.address}"
        folder = Path(self._folder.name)
        temporaries = " ".join(
            f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}} {"user root;" if os.geteuid() == 0 else ""}
            http {{
                {temporaries}
                log_format statuses $status; access_log statuses.log statuses;
                limit_req_zone $server_port zone=each:1m rate={requests_a_second}r/s;
                limit_conn_zone $server_port zone=open:1m;
                server {{ listen {self._port.address}; location / {{ proxy_pass {target}; {settings} }} }}
            }}""")
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        self._process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"])

    def answers(self, status: int) -> int:
        """How many requests have been answered with this status."""
        return (Path(self._folder.name) / "statuses.log").read_text().split().count(str(status))

    def __enter__(self) -> "Nginx":
        wait_until(lambda: self._process.poll() is not None or self._port.is_listening(), "nginx to listen")
        if self._process.poll() is not None:
            raise RuntimeError((Path(self._folder.name) / "error.log").read_text())
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._port.close()
        self._folder.cleanup()
