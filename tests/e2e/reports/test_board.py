"""The live board on a terminal."""

import os
import pty
import socket
import subprocess

from harness import BINARY


def run_on_terminal(felloe):
    ours, theirs = pty.openpty()
    env = felloe.env | {"TERM": "xterm", "no_proxy": "127.0.0.1"}
    process = subprocess.Popen([BINARY, "run"], cwd=felloe.folder, env=env, stderr=theirs)
    felloe.background.append(process)
    os.close(theirs)
    return process, os.fdopen(ours, "rb", buffering=0)


def read_until(terminal, text):
    screen = b""
    while text not in screen:
        screen += terminal.read(4096)
        assert len(screen) < 100_000, screen[-500:]
    return screen


def test_a_download_has_a_progress_bar(felloe):
    with socket.create_server(("127.0.0.1", 0)) as server:
        felloe.pipeline(f'steps.a.fetch.url = "http://127.0.0.1:{server.getsockname()[1]}/file"')
        process, terminal = run_on_terminal(felloe)
        server.settimeout(60)
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4194304\r\n\r\n" + bytes(1 << 20))
            read_until(terminal, b"25% 1.0 MiB of 4.0 MiB")
            client.sendall(bytes(3 << 20))
    read_until(terminal, b"1 succeeded")
    assert process.wait() == 0


def test_a_queued_job_is_shown_with_its_reason(felloe, slurm):
    felloe.pipeline('steps.a = { run = "true", slurm.options.hold = true }')
    process, terminal = run_on_terminal(felloe)
    screen = read_until(terminal, b"JobHeldUser")
    (job,) = slurm.live()
    assert f"queued as Slurm job {job}: ".encode() in screen
    assert b"0 running, 1 queued" in screen
    status = felloe("status", status=1).stdout
    assert all(part in status for part in ("is running", "JobHeldUser", job))
    assert "it is still pending" in felloe("report", "--format=junit", status=1).stdout
    slurm("scontrol", "release", job)
    read_until(terminal, b"1 succeeded")
    assert process.wait() == 0
