"""What the miniatures of the upstream projects share."""

import subprocess
import zipfile

from harness import Felloe
from web import DIRECT, free_port

# Makes real wheels with nothing but the standard library.
PACKER = """
    import base64, hashlib, zipfile

    def pack(folder, name, version, tag, files):
        stem = name.replace("-", "_") + "-" + version
        info = stem + ".dist-info/"
        files = dict(files)
        files[info + "METADATA"] = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n"
        pure = str(tag.endswith("any")).lower()
        files[info + "WHEEL"] = f"Wheel-Version: 1.0\\nRoot-Is-Purelib: {pure}\\nTag: {tag}\\n"
        files = {path: data.encode() if type(data) is str else data for path, data in files.items()}
        record = ""
        for path, data in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"{path},sha256={digest},{len(data)}\\n"
        files[info + "RECORD"] = record + info + "RECORD,,\\n"
        with zipfile.ZipFile(f"{folder}/{stem}-{tag}.whl", "w") as wheel:
            for path, data in files.items():
                wheel.writestr(zipfile.ZipInfo(path), data)
        return f"{stem}-{tag}.whl"
"""

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def recipe(felloe, *args, **options):
    """`felloe recipe`, as its jobs by id."""
    return {job["id"]: job for job in felloe.json("recipe", *args, **options)["jobs"]}


def states(jobs):
    return {name: job["state"] for name, job in jobs.items()}


def script(felloe, name, text):
    path = felloe.write(name, "#!/bin/bash\n" + text + "\n")
    path.chmod(0o755)
    return path


def compile_c(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-fPIC", "-xc", "-", "-xnone", "-o", path, *options]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def member(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(name).decode()


def head(repository):
    command = ["git", "-c", "safe.directory=*", "rev-parse", "HEAD"]
    return subprocess.check_output(command, cwd=repository.folder, text=True).strip()


class GitHub:
    """Real repositories in a folder, which git takes for github.com."""

    def __init__(self, felloe):
        self.folder, self.cache = felloe.folder.parent / "github", felloe.cache
        felloe.write(
            f"{felloe.env['XDG_CONFIG_HOME']}/git/config",
            f"""
            [url "{self.folder}/"]
            insteadOf = https://github.com/
            [protocol "file"]
            allow = always
            """,
        )
        # Should anything overlook that, its request ends at a closed port.
        felloe.env |= DIRECT | {"https_proxy": f"http://127.0.0.1:{free_port()}"}
        felloe.env |= {"PIP_NO_INDEX": "1"}

    def repository(self, name):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return Felloe(self.folder / name, self.cache)
