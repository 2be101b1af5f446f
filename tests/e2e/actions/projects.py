"""Small Python projects for the `wheel` and `test` actions."""

import sys
import zipfile

# A PEP 517 backend in the project itself, so that a build downloads nothing.
BACKEND = """
    import base64, hashlib, os, pathlib, subprocess, zipfile

    def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
        subprocess.run(os.environ.get("BEFORE", "true"), shell=True, check=True)
        files = {str(path): path.read_bytes() for path in sorted(pathlib.Path("demo").glob("*.*"))}
        binary = any(name.endswith(".so") for name in files)
        tag = "py3-none-" + ("linux_" + os.uname().machine if binary else "any")
        info = "demo-1.0.dist-info/"
        files[info + "METADATA"] = b"Metadata-Version: 2.1\\nName: demo\\nVersion: 1.0\\n"
        files[info + "WHEEL"] = (
            f"Wheel-Version: 1.0\\nRoot-Is-Purelib: {str(not binary).lower()}\\nTag: {tag}\\n"
        ).encode()
        record = ""
        for name, data in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"{name},sha256={digest},{len(data)}\\n"
        files[info + "RECORD"] = record + info + "RECORD,,\\n"
        with zipfile.ZipFile(f"{wheel_directory}/demo-1.0-{tag}.whl", "w") as wheel:
            for name, data in files.items():
                wheel.writestr(zipfile.ZipInfo(name), data)
        return f"demo-1.0-{tag}.whl"
"""

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def write_project(felloe):
    felloe.write("backend.py", BACKEND)
    felloe.write("demo/__init__.py", "ANSWER = 42\n")
    felloe.write(
        "pyproject.toml",
        """
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
        """,
    )


def exported_wheels(felloe):
    return sorted((felloe.folder / "wheelhouse").glob("[!.]*"))


def member(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(name).decode()
