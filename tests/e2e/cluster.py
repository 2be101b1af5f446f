"""A real Slurm of four nodes on loopback. Its GPUs are links to /dev/null, two to a node."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import accepts, free_ports, wait_for

NODES = ["n1", "n2", "n3", "n4"]


def one_to_a_line(settings):
    whole = ("NodeName", "PartitionName")
    return "".join(
        (line if line.startswith(whole) else line.replace(" ", "\n")) + "\n" for line in settings
    )


class Cluster:
    def __init__(self, *settings, accounting=False):
        self.folder = folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = {}
        self.port, database_port, *node_ports = free_ports(2 + len(NODES))
        user, host = getpass.getuser(), socket.gethostname().split(".")[0]
        for index in (0, 1):
            (folder / f"gpu{index}").symlink_to("/dev/null")
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        self.common = [
            f"AuthInfo=socket={folder}/munge,cred_expire=5",
            f"SlurmUser={user}",
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
        ]
        lines = [
            *self.common,
            f"ClusterName=test SlurmdUser={user} SlurmctldPort={self.port}",
            f"SlurmctldHost={host}(127.0.0.1)",
            f"StateSaveLocation={folder}/state SlurmctldPidFile={folder}/controller.pid",
            f"SlurmdSpoolDir={folder}/%n SlurmdPidFile={folder}/%n.pid TmpFS={folder}/%n",
            "ProctrackType=proctrack/linuxproc TaskPlugin=task/none MailProg=/bin/true",
            "SelectType=select/cons_tres SelectTypeParameters=CR_Core GresTypes=gpu",
            "SlurmdParameters=config_overrides KillWait=5 ReturnToService=2",
            "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
            *(
                f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port}"
                " CPUs=8 RealMemory=4096 Gres=gpu:2"
                for name, port in zip(NODES, node_ports, strict=True)
            ),
            "PartitionName=gpu Nodes=ALL Default=YES",
            *settings,
        ]
        try:
            self.start_munge()
            lines += self.start_accounting(database_port, user) if accounting else []
            (folder / "slurm.conf").write_text(one_to_a_line(lines))
            self.start_controller()
            for name in NODES:
                (folder / name).mkdir()
                self.start(name, "slurmd", "-D", "-N", name)
            wait_for(lambda: self("sinfo", "-hN", "-pgpu", "-o%T").split() == ["idle"] * len(NODES))
        except BaseException:
            self.end_daemons()
            raise

    def __call__(self, *argv):
        done = subprocess.run(argv, env=os.environ | self.env, capture_output=True, text=True)
        return done.stdout.strip()

    def start(self, name, program, *args, env=None):
        self.daemons[name] = subprocess.Popen(
            [shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"), *args],
            env=os.environ | self.env | (env or {}),
            stdout=(self.folder / f"{name}.log").open("a"),
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def end(self, name):
        daemon = self.daemons.pop(name)
        daemon.terminate()
        daemon.wait()

    def start_munge(self):
        key = self.folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        options = ["--foreground", "--force", "--origin=127.0.0.1", f"--socket={self.folder}/munge"]
        self.start("munge", "munged", *options, *files)
        wait_for((self.folder / "munge").exists)

    def start_controller(self):
        self.start("controller", "slurmctld", "-D")
        wait_for(lambda: accepts(self.port) or self.daemons["controller"].poll() is not None)
        assert self.daemons["controller"].poll() is None, (
            self.folder / "controller.log"
        ).read_text()

    def start_accounting(self, port, user):
        folder = self.folder
        own = ["--no-defaults", f"--user={user}", f"--datadir={folder}/db"]
        self("mariadb-install-db", *own, "--skip-test-db", f"--auth-root-socket-user={user}")
        self.start("database", "mariadbd", *own, f"--socket={folder}/sql", "--skip-networking")
        wait_for(lambda: self("mariadb", "--no-defaults", f"-S{folder}/sql", "-e", "select 1"))
        lines = [
            *(line.replace("NoCtldInAddrAny,", "") for line in self.common),
            f"AuthType=auth/munge DbdHost=localhost DbdAddr=127.0.0.1 DbdPort={port}",
            f"StorageType=accounting_storage/mysql StorageHost=localhost StorageUser={user}",
            f"PidFile={folder}/accounting.pid",
        ]
        (folder / "slurmdbd.conf").touch(0o600)
        (folder / "slurmdbd.conf").write_text(one_to_a_line(lines))
        self.start("accounting", "slurmdbd", "-D", env={"MYSQL_UNIX_PORT": f"{folder}/sql"})
        wait_for(lambda: accepts(port))
        return [
            "AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=127.0.0.1",
            f"AccountingStoragePort={port} AccountingStoragePass={folder}/munge",
        ]

    def serve(self, felloe):
        """Makes this cluster the user's default place for every step."""
        felloe.env |= self.env
        config = Path(felloe.env["XDG_CONFIG_HOME"]) / "felloe/config.toml"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text('options.profile = "cluster"\nprofiles.cluster.slurm.poll = "300ms"\n')

    def jobs(self, states="all"):
        """The ids that the controller remembers."""
        return set(self("squeue", "-h", f"-t{states}", "-o%i").split())

    def live(self):
        return self.jobs("PD,R,CG")

    def show(self, job):
        pairs = (word.partition("=") for word in self("scontrol", "show", "job", job).split())
        return {name: value for name, _, value in pairs}

    def drain(self):
        if live := self.live():
            self("scancel", *live)
            wait_for(lambda: not self.live())

    def end_daemons(self):
        for name in reversed(list(self.daemons)):
            self.end(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def stop(self):
        try:
            if "controller" not in self.daemons:
                self.start_controller()
            self.drain()
        finally:
            self.end_daemons()


@pytest.fixture(scope="session")
def shared_cluster():
    cluster = Cluster()
    yield cluster
    cluster.stop()


@pytest.fixture
def slurm(shared_cluster, felloe):
    """The cluster that `felloe` submits to, with nothing running."""
    shared_cluster.serve(felloe)
    yield shared_cluster
    felloe.end_background()
    shared_cluster.drain()


@pytest.fixture
def own_cluster(felloe):
    """Starts a cluster with further settings, which the test may damage."""
    started = []

    def start(*settings, **options):
        started.append(Cluster(*settings, **options))
        started[-1].serve(felloe)
        return started[-1]

    yield start
    felloe.end_background()
    for cluster in started:
        cluster.stop()
