"""licenses.py PREFIX FOLDER: gathers the licences of a conda environment's libraries."""

import json
import re
import shutil
import sys
from pathlib import Path

# Of these, nothing ends up in the wheel.
UNUSED = re.compile(
    "_|binutils|ca-certificates|gcc|gxx|kernel-headers|ld_|libedit|libev|libgomp|libsanitizer"
    "|ncurses|pkgconf|sysroot|tzdata"
)


def main(prefix: Path, folder: Path) -> None:
    for path in prefix.glob("conda-meta/*.json"):
        package = json.loads(path.read_text())
        if UNUSED.match(package["name"]):
            continue
        target = folder / package["name"]
        target.mkdir(parents=True)
        texts = Path(package["extracted_package_dir"]) / "info/licenses"
        if texts.is_dir():
            shutil.copytree(texts, target, dirs_exist_ok=True)
        about = "{name} {version}, build {build} of conda-forge: {license}\n"
        (target / "ABOUT").write_text(about.format(**package))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
