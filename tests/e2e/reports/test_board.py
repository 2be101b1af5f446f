"""The live board on a terminal."""

import os
import pty
import socket
import subprocess

from harness import BINARY


def test_a_download_has_a_progress_bar(felloe):
    with socket.create_server(("127.0.0.1", 0)) as server:
        felloe.pipeline(f'steps.a.fetch.url = "http://127.0.0.1:{server.getsockname()[1]}/file"')
        ours, theirs = pty.openpty()
        env = felloe.env | {"TERM": "xterm", "no_proxy": "127.0.0.1"}
        process = subprocess.Popen([BINARY, "run"], cwd=felloe.folder, env=env, stderr=theirs)
        felloe.background.append(process)
        os.close(theirs)
        server.settimeout(60)
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4194304\r\n\r\n" + bytes(1 << 20))
            screen = b""
            while b"25% 1.0 MiB of 4.0 MiB" not in screen:
                screen += os.read(ours, 4096)
                assert len(screen) < 100_000
            client.sendall(bytes(3 << 20))
        assert process.wait() == 0
        os.close(ours)
